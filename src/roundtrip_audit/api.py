"""The Python API: run or load a study, compare two, and judge or gate outputs."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias, cast

import pandas as pd

from roundtrip_audit.analysis.labelled import read_finished
from roundtrip_audit.analysis.run_comparison import Run, compare_runs
from roundtrip_audit.config.gates import ANSWERS, settings_used_by
from roundtrip_audit.config.judges import LLM_BACKENDS, JudgeSettings
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.config.settings import Config
from roundtrip_audit.corpus.sources import text_rows
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates import open_gate
from roundtrip_audit.gates.applying import check_file
from roundtrip_audit.gates.protocol import Case, Gate
from roundtrip_audit.gates.verifier import adapter_folder
from roundtrip_audit.judges import Judge, open_judge
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.judges.rubric import Rubric, load_rubric
from roundtrip_audit.models.tuning.adapters import RECORD
from roundtrip_audit.notices import collected_notices, quiet
from roundtrip_audit.pipeline.runner import finished_study
from roundtrip_audit.plugins.parts import is_live, with_names
from roundtrip_audit.plugins.watch import HOW_TO_KEEP, declared_version
from roundtrip_audit.progress import shown_in_a_notebook
from roundtrip_audit.readers.locate import files_fingerprint
from roundtrip_audit.readers.pairs import read_own_columns, read_pairs, read_unlabelled_pairs
from roundtrip_audit.readers.passages import join_passages
from roundtrip_audit.readers.text import check_characters
from roundtrip_audit.records import Texts, digest
from roundtrip_audit.report.notebook import first_screen, in_brief
from roundtrip_audit.report.tables import PAIR_COLUMNS, flat_tables, pair_table, renamed
from roundtrip_audit.stats.shapes import Results
from roundtrip_audit.stats.table import with_substituted
from roundtrip_audit.store.artifacts import read_artifact, write_text
from roundtrip_audit.store.hashing import model_fingerprint
from roundtrip_audit.store.verdicts import IN_MEMORY
from roundtrip_audit.text.refusals import declines

OwnPart = Callable[..., Any]
Rows: TypeAlias = pd.DataFrame | str | Path | Iterable[tuple[str, str]]
AS_GIVEN = ("id", "document", "language", "cosine", "tokens")  # our columns that a table can fill


@dataclass(frozen=True)
class Audit:
    pairs: pd.DataFrame  # one row a pair, with its label; from `audit`, with all the file's columns
    tables: dict[str, pd.DataFrame]  # as in the output folder's tables/
    results: dict[str, Any]  # results.json

    @property
    def rates(self) -> pd.DataFrame:
        return self.tables["rates"]

    def __repr__(self) -> str:
        return in_brief(cast(Results, self.results))

    def _repr_html_(self) -> str:
        return first_screen(cast(Results, self.results))


def audit(
    pairs: Rows | Mapping[str, str | Path] | None = None,
    *,
    texts: Iterable[str] | str | Path | None = None,
    **settings: Any,
) -> Audit:
    """Run a study, repeating no stored work. `settings` are config.yaml's keys."""
    for key in ("judge", "second_judge"):
        if callable(rater := settings.get(key)) or isinstance(rater, str):
            settings[key] = {"backend": rater}
    if not isinstance(pairs, pd.DataFrame | str | Path | Mapping | None):
        pairs = _table_of(pairs)
    theirs = texts if pairs is None else pairs
    if not isinstance(texts, pd.DataFrame | str | Path | None):
        texts = _column_of(texts)
    given = {"pairs": pairs, "texts": texts}
    sources = {key: source for key, source in given.items() if source is not None}
    tables = {key: table for key, table in sources.items() if isinstance(table, pd.DataFrame)}
    if sources or "codec" in settings:  # these replace the source that ./config.yaml names
        settings = {"pairs": None} | ({"texts": None} if sources else {}) | settings
    if pairs is not None or "codec" in settings:
        settings.setdefault("systems", None)
    with quiet(), with_names(settings | sources | dict.fromkeys(tables, "a table")) as named:
        settings = json.loads(json.dumps(named, default=str))
        files = load_config(overrides=settings).layout.given_tables
        config = load_config(overrides=settings | {key: str(files[key]) for key in tables})
        _refuse_unused_codec(config, settings)
        is_repeat = config.layout.results.exists() and not all(map(is_live, config.own_parts))
        lines = {files[key]: _lines(table) for key, table in tables.items()}
        with shown_in_a_notebook(), finished_study(config, lines):
            found = load(config.out)
            found = replace(found, pairs=_with_own_columns(found.pairs, theirs, config))
    if is_repeat and not any(each.watch for each in (config, *config.each_system.values())):
        warnings.warn(HOW_TO_KEEP, stacklevel=2)
    for finding in found.results["run"].get("spoilt", ()):
        warnings.warn(finding, stacklevel=2)
    return found


def _with_own_columns(ours: pd.DataFrame, theirs: object, config: Config) -> pd.DataFrame:
    """The pairs with all of the user's columns, since the folder holds only those in use."""
    if isinstance(theirs, pd.Series):
        theirs = pd.DataFrame(index=theirs.index)
    if isinstance(theirs, pd.DataFrame):
        return _beside(ours[PAIR_COLUMNS], theirs, config)
    if isinstance(config.pairs, str):
        own = read_own_columns(config.pairs, config.columns)
    elif config.given_texts:
        own = [row.others for row in text_rows(config.given_texts, config.text_columns)]
        own *= len(ours) // len(own)  # each condition has every text, in order
    else:
        return ours
    return pair_table(ours.assign(own_columns=own))


def _beside(ours: pd.DataFrame, theirs: pd.DataFrame, config: Config) -> pd.DataFrame:
    """Join our columns to the user's DataFrame, keeping its index and column types."""
    if config.pairs:
        theirs = theirs.iloc[: len(ours)]  # less any rows of totals at its foot
        read = [n for n in (*AS_GIVEN, *Texts._fields) if n in theirs and n not in config.columns]
    else:  # a text has a pair under each condition
        corpus = read_artifact(config.layout.corpus, "corpus")["rows"]
        sentences = pd.Index([row["id"] for row in corpus])
        theirs, read = theirs.iloc[sentences.get_indexer(ours.id.str.partition(":")[0])], []
    index, theirs = theirs.index, theirs.reset_index(drop=True)
    ours = ours.assign(**{name: theirs[name] for name in read if name in AS_GIVEN})
    return ours.join(renamed(theirs.drop(columns=read), PAIR_COLUMNS)).set_axis(index)


def load(out: str | Path = "out") -> Audit:
    """Read the finished run in an output folder."""
    layout = Layout(Path(out).expanduser())
    table, results = read_finished(layout)
    if layout.marks.exists():
        table = with_substituted(table, read_artifact(layout.marks, "marks")["substituted"])
    return Audit(pair_table(table), flat_tables(results), results)


def compare(
    before: Audit | str | Path, after: Audit | str | Path, *, allowed_rise: float | None = None
) -> dict[str, Any]:
    """What `roundtrip-audit compare --json` prints, for output folders or `Audit`s.

    With `allowed_rise`, in percentage points, `["check"]["worse"]` lists the larger rises.
    """
    return compare_runs(_compared(before), _compared(after), allowed_rise)


def _compared(given: object) -> Path | Run:
    if isinstance(given, Audit):  # a later run may have written over its folder
        pairs = given.pairs.astype({"id": str, "document": object})
        cosine = pd.to_numeric(pairs.cosine, errors="coerce").astype(float)
        return Run(pairs.assign(cosine=cosine), given.results["judge"], given.results)
    if not isinstance(given, str | PathLike):
        raise AuditError(f"Give an output folder or an Audit, not a {type(given).__name__}")
    return Path(given).expanduser()


def check(
    rows: pd.DataFrame | str | Path,
    gate: str | Path | OwnPart,
    condition: str | None = None,
    vectors: Any = None,
    **settings: Any,
) -> pd.DataFrame:
    """Score pairs or answers with a gate, or with a run's `recommended_*.json`."""
    with with_names(settings | {"gate": gate}) as settings, _as_file(rows) as (file, index):
        name = str(settings.pop("gate"))
        config = load_config([], settings, settings_used_by(name), beside_an_application=True)
        return _indexed(check_file(file, name, config, condition, vectors), index)


def judge(pairs: Rows, **settings: Any) -> pd.DataFrame:
    """Label pairs quietly, keeping the judge's models loaded and writing nothing."""
    if not isinstance(pairs, pd.DataFrame | str | Path):
        pairs = _table_of(pairs)
    given = settings.get("judge") or {}
    given = given if isinstance(given, Mapping) else {"backend": given}
    settings["judge"] = {"max_failed_share": 1, **given}  # one failure must not end a training run
    with quiet(), with_names(settings) as settings, _as_file(pairs) as (file, index):
        uses = {"device", "language", "columns", "judge", "watch"}
        config = load_config([], settings, uses, beside_an_application=True)
        code = declared_version([config.judge.backend], config.watch)
        opener = open_judge if code is None else partial(_kept_judge, code)
        if config.judge.backend == "given":
            rows = read_pairs(file, load_rubric(config.judge.rubric).parents, config.columns)
        else:
            rows = read_unlabelled_pairs(file, config.columns)
        verdicts, _ = label_pairs(
            rows, config.judge, IN_MEMORY, config.device, opener, config.watch, config.language
        )
    labelled = zip(rows, verdicts, strict=True)
    return _indexed([{"id": pair.id, **vars(verdict)} for pair, verdict in labelled], index)


def guard(
    question: str,
    context: str | Sequence[str],
    answer: str,
    *,
    fallback: str = "I can't answer that from the documents.",
    gate: str | OwnPart = "verifier",
    most_suspicion: float = 0.5,
    **settings: Any,
) -> str:
    """The answer if the gate finds it supported or it declines, and otherwise `fallback`."""
    if not question.strip():
        raise AuditError("The question is empty")
    context = context if isinstance(context, str) else join_passages(context)
    for part, text in {"question": question, "context": context, "answer": answer}.items():
        check_characters(text, f"The {part}")
    with with_names(settings | {"gate": gate}) as settings:
        name = settings.pop("gate")
        config = load_config([], settings, settings_used_by(name), beside_an_application=True)
        record = adapter_folder(config, ANSWERS) / RECORD
        code = declared_version([name], config.watch)
        version = code, record.exists() and record.stat().st_mtime
        opener = _answer_gate.__wrapped__ if code is None else _answer_gate
        opened = opener(name, config.model_dump_json(), version)
    if not answer.strip() or not (context.strip() or declines(answer, question)):
        return fallback
    (result,) = opened.score([Case(context, answer, question)])
    return fallback if result.score is None or result.score > most_suspicion else answer


@lru_cache(maxsize=2)
def _answer_gate(name: str, settings: str, version: object) -> Gate:
    """Open a gate once for each version, since a live pipeline guards one answer at a time."""
    return open_gate(name, Config.model_validate_json(settings), ANSWERS)


def _kept_judge(code: str, settings: JudgeSettings, rubric: Rubric, device: str) -> Judge:
    if settings.backend in LLM_BACKENDS:  # it loads nothing, and its key may have changed
        return open_judge(settings, rubric, device)
    fitted = settings.coefficients and files_fingerprint([str(settings.coefficients)])
    key = code, digest(fitted, settings.model and model_fingerprint(settings.model))
    return _loaded_judge(settings.model_dump_json(), rubric.model_dump_json(), device, key)


@lru_cache(maxsize=2)
def _loaded_judge(settings: str, rubric: str, device: str, version: object) -> Judge:
    parsed = JudgeSettings.model_validate_json(settings)
    return open_judge(parsed, Rubric.model_validate_json(rubric), device)


def _column_of(texts: Iterable[str]) -> pd.DataFrame:
    rows = list(texts)
    for number, text in enumerate(rows, 1):
        if not isinstance(text, str):
            raise AuditError(f"Item {number} of `texts` is {text!r:.40}, which is not a text")
    if not rows:
        raise AuditError("`texts` is empty")
    return pd.DataFrame({"text": rows}, dtype=object)


def _table_of(pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    rows = list(pairs)
    if not rows or not all(isinstance(row, tuple | list) and len(row) == 2 for row in rows):
        raise AuditError("Give a DataFrame, a path, or a list of (original, reconstruction) tuples")
    return pd.DataFrame(rows, columns=Texts._fields, dtype=object)


@contextmanager
def _as_file(rows: pd.DataFrame | str | Path) -> Iterator[tuple[str, pd.Index | None]]:
    """A file of the rows, and a DataFrame's index. Notices about it become Python's warnings."""
    with collected_notices() as notices:
        if isinstance(rows, pd.DataFrame):  # so that one reader checks every kind of table
            with TemporaryDirectory() as scratch:
                write_text(file := Path(scratch, "rows.jsonl"), _lines(rows))
                yield str(file), rows.index
        else:
            yield str(rows), None
    for notice in notices:
        warnings.warn(notice, stacklevel=4)  # skips this function, contextlib and the API


def _indexed(rows: list[dict[str, Any]], index: pd.Index | None) -> pd.DataFrame:
    """A table of results with the input DataFrame's index, less any rows of totals at its foot."""
    return pd.DataFrame(rows, None if index is None else index[: len(rows)])


def _lines(rows: pd.DataFrame) -> str:
    if len(twice := rows.columns[rows.columns.duplicated()]):
        raise AuditError(f"The DataFrame has two columns headed {twice[0]!r}; rename one")
    try:
        return rows.to_json(
            orient="records",
            lines=True,
            double_precision=15,
            date_format="iso",
            default_handler=str,
        )
    except UnicodeEncodeError:  # json can write half a surrogate pair, for the reader to name
        records = rows.astype(object).where(rows.notna(), None).to_dict("records")
        return "".join(json.dumps(record, default=str) + "\n" for record in records)


def _refuse_unused_codec(config: Config, passed: Mapping[str, Any]) -> None:
    systems = config.systems.values()
    if "codec" in passed and (config.pairs or (systems and all("codec" in s for s in systems))):
        instead = "`pairs` are finished round trips" if config.pairs else "each system has its own"
        raise AuditError(f"`codec` would not be used, since {instead}; pass only one of the two")
