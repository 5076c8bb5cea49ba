"""A report's tables as plain data, so that Markdown, LaTeX and the terminal show the same."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from roundtrip_audit.records import Json
from roundtrip_audit.stats.shapes import Estimate

Filters = Mapping[str, object]  # of the explorer: a facet's name, and the value that pairs need
Omission = tuple[str, str, str]  # what is left out, why, and under which condition if any
Number = Callable[[int, Filters | None], str]  # writes a count, given the filters for its pairs
Markup = Callable[[str], str]
JUDGED, FABRICATED = {"label": "judged"}, {"label": "fabricated"}
DASH = "\u2013"


def unlinked(count: int, filters: Filters | None = None) -> str:
    return f"{count:,}"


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

    def counts(self, number: Number = unlinked) -> str:
        both = (self.count, self.counted), (self.total, self.among)
        shown = " of ".join(number(count, pairs) for count, pairs in both if count is not None)
        return f"{shown}, weighted" if shown and self.weighted else shown

    def show(self, text: Markup = str, quiet: Markup = str, number: Number = unlinked) -> str:
        """The cell as text, such as "4.1% [3.2, 5.2] (62 of 1,500)". It ignores `pair`."""
        counts = self.counts(number)
        if not self.text:
            return DASH if self.missing else counts
        parts = text(self.text), self.interval and quiet(self.interval), counts and f"({counts})"
        return " ".join(filter(None, parts))


Row = dict[str, Cell]
Rows = Iterator[Row]


class Table:
    """Rows of cells by heading. A row may lack a column, and an empty column is left out."""

    def __init__(self, title: str, rows: Iterable[Row]) -> None:
        self.title, self.rows = title, list(rows)
        self.headings = list(dict.fromkeys(name for row in self.rows for name in row))
        filled = {name for row in self.rows for name, cell in row.items() if not cell.empty}
        self.columns = [name for name in self.headings if name in filled]
        self.body = [[row.get(name, Cell()) for name in self.columns] for row in self.rows]
        reasons = dict.fromkeys(cell.missing for row in self.body for cell in row if cell.missing)
        self.note = f"A dash marks what is undefined: {'; '.join(reasons)}." if reasons else ""

    def __bool__(self) -> bool:
        return any(not cell.empty and not cell.names_row for row in self.body for cell in row)

    def beyond(self, other: "Table") -> "Table":
        """This table without the figures that the other has under the same headings."""
        rows = (
            {n: c for n, c in row.items() if c.names_row or n not in other.columns}
            for row in self.rows
        )
        return Table(self.title, rows)

    def left_out(self) -> Iterator[Omission]:
        """Name the table, or each of its columns, that is left out."""
        for name, row in product(self.headings, self.rows):
            if name not in self.columns and (reason := row.get(name, Cell()).missing):
                what = f"the column \u201c{name}\u201d" if self else self.title
                yield what, reason, row.get("Condition", Cell()).text


def heading(name: object) -> Cell:
    return Cell(str(name), names_row=True)


def percent(value: float) -> str:
    """A percentage with one decimal, or more where that would round it to none or to all."""
    decimals = 1
    while 0 < abs(value) < 1 and round(100 * abs(value), decimals) in (0, 100) and decimals < 4:
        decimals += 1
    return f"{100 * value:.{decimals}f}"


def listed(items: Iterable[object]) -> str:
    """Write "a, b and c"."""
    names = list(map(str, items))
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def counted(count: int, one: str, several: str = "") -> str:
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.4f}" if p < 0.1 else f"p = {p:.2f}"


def rate(estimate: Estimate | None, among: Filters | None = None, **which: object) -> Cell:
    """A share with its counts. `among` finds its total's pairs, and `which` narrows them."""
    shown = share(estimate)
    if not estimate or shown.missing or not estimate.get("total") or "bounds" in estimate:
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


def points(estimate: Estimate | None) -> Cell:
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
