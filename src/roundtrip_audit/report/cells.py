"""A report's tables as plain data, so that Markdown, LaTeX and the terminal show the same."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from roundtrip_audit.records import Json
from roundtrip_audit.stats.shapes import Estimate

Filters = Mapping[str, object]  # of the explorer: a facet's name, and the value that pairs need
Omission = tuple[str, str, str]  # what is left out, why, and under which condition if any
DASH = "\u2013"


@dataclass(frozen=True)
class Cell:
    """One cell of a table. Its texts are plain, and whoever shows them escapes them."""

    text: str = ""
    interval: str = ""
    count: int | None = None
    total: int | None = None
    counted: Filters | None = None  # the pairs behind `count`
    among: Filters | None = None  # the pairs behind `total`
    pair: Json | None = None  # shown as a diff of its `original` and `reconstruction`
    missing: str | None = None  # why it is undefined
    strong: bool = False
    weighted: bool = False  # so that its figure is not `count` over `total`
    names_row: bool = False

    @property
    def empty(self) -> bool:
        return not (self.text or self.pair) and self.count is None

    def show(
        self,
        text: Callable[[str], str] = str,
        quiet: Callable[[str], str] = str,
        number: Callable[[int, Filters | None], str] = lambda count, _: f"{count:,}",
    ) -> str:
        """The cell as text, such as "4.1% [3.2, 5.2] (62 of 1,500)". It ignores `pair`."""
        if self.missing:
            return DASH
        counts = [(self.count, self.counted), (self.total, self.among)]
        counted = " of ".join(number(count, pairs) for count, pairs in counts if count is not None)
        counted += ", weighted" * (self.weighted and bool(counted))
        parts = self.text and text(self.text), self.interval and quiet(self.interval)
        return " ".join(
            filter(None, [*parts, f"({counted})" if counted and self.text else counted])
        )


Row = dict[str, Cell]
Rows = Iterator[Row]


@dataclass(frozen=True)
class Table:
    """Rows of cells by heading. A row may lack a column, and an empty column is left out."""

    title: str
    rows: list[Row]

    def __bool__(self) -> bool:
        return any(not cell.names_row for name in self.columns for cell in self._filled(name))

    @property
    def columns(self) -> list[str]:
        return [name for name in self._headings if self._filled(name)]

    @property
    def body(self) -> list[list[Cell]]:
        columns = self.columns
        return [[row.get(name, Cell()) for name in columns] for row in self.rows]

    @property
    def note(self) -> str:
        reasons = dict.fromkeys(cell.missing for row in self.body for cell in row if cell.missing)
        return f"A dash marks what is undefined: {'; '.join(reasons)}." if reasons else ""

    def beyond(self, other: "Table") -> "Table":
        """This table without the figures that the other has under the same headings."""
        shown = other.columns
        rows = [
            {n: c for n, c in row.items() if c.names_row or n not in shown} for row in self.rows
        ]
        return replace(self, rows=rows)

    def left_out(self) -> Iterator[Omission]:
        """Name the table, or each of its columns, that is left out."""
        for name in (name for name in self._headings if not self._filled(name)):
            for row in self.rows:
                if reason := row.get(name, Cell()).missing:
                    what = f"the column \u201c{name}\u201d" if self else self.title
                    yield what, reason, row.get("Condition", Cell()).text

    @property
    def _headings(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))

    def _filled(self, name: str) -> list[Cell]:
        return [row[name] for row in self.rows if name in row and not row[name].empty]


def heading(name: object) -> Cell:
    return Cell(str(name), names_row=True)


def percent(value: float) -> str:
    """A percentage with one decimal, or more where that would round it to none or to all."""
    decimals = 1
    while 0 < abs(value) < 1 and round(100 * abs(value), decimals) in (0, 100) and decimals < 4:
        decimals += 1
    return f"{100 * value:.{decimals}f}"


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.4f}" if p < 0.1 else f"p = {p:.2f}"


def rate(estimate: Estimate, among: Filters | None = None, **which: object) -> Cell:
    """A share with its counts. `among` finds its total's pairs, and `which` narrows them."""
    shown = _estimate(estimate, percent, "%")
    if shown.missing or not estimate.get("total") or "bounds" in estimate:
        return shown
    counts = replace(fraction(estimate, among, **which), weighted="weighted" in estimate)
    return replace(counts, text=shown.text, interval=shown.interval)


def fraction(estimate: Estimate, among: Filters | None = None, **which: object) -> Cell:
    if not estimate["total"]:
        return Cell()
    counted = None if among is None else {**among, **which}
    return Cell(count=estimate["count"], total=estimate["total"], counted=counted, among=among)


def count(pairs: int, **filters: object) -> Cell:
    """A number of pairs. Zero is left blank, so that the counts that matter stand out."""
    return Cell(count=pairs or None, counted=filters)


def share(estimate: Estimate | None) -> Cell:
    return _estimate(estimate, percent, "%")


def points(estimate: Estimate) -> Cell:
    return _estimate(estimate, lambda value: f"{100 * value:+.1f}", " points")


def score(estimate: Estimate, decimals: int = 2) -> Cell:
    return _estimate(estimate, f"{{:.{decimals}f}}".format)


def fixed(value: float | None, decimals: int) -> Cell:
    return Cell("" if value is None else f"{value:.{decimals}f}")


def figures(estimate: Estimate) -> list[float]:
    """An estimate's value, or else the two bounds that stand in its place, if it has them."""
    return estimate.get("bounds", []) if estimate["value"] is None else [estimate["value"]]


def _estimate(estimate: Estimate | None, number: Callable[[float], str], unit: str = "") -> Cell:
    if estimate is None:
        return Cell()
    if not (values := figures(estimate)):
        return Cell(missing=estimate["reason"])
    limits = [number(limit) for limit in (estimate["low"], estimate["high"]) if limit is not None]
    interval = f"[{', '.join(limits)}]" if limits else f"({estimate['reason']})"
    return Cell(" to ".join(number(value) + unit for value in values), interval)
