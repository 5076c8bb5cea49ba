"""The verdict cache: verdicts and raw replies by content key, so that none is paid for twice."""

import json
import logging
import re
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from roundtrip_audit.errors import AuditError
from roundtrip_audit.progress import Progress
from roundtrip_audit.records import LABELS, Json, Verdict, digest
from roundtrip_audit.store.artifacts import set_aside

IN_MEMORY = Path(":memory:")  # SQLite's name for a database with no file
FORMAT_VERSION = 2  # a verdict of version 1 lacks `answered_by`
BEGUN_AT_VERSION_1 = 1
ANSWERED = "answered"  # the label of a reply that is no judgement
# Up to version 1 the embedded judge read only the start of a long pair, and said so.
DROP_PARTLY_READ = "DELETE FROM verdicts WHERE verdict LIKE '%; the pair is longer than NLI reads%'"
OTHER_LABELS = (ANSWERED, "supported", "unsupported")  # the last two are a reasoning gate's
SCHEMA = f"""
CREATE TABLE IF NOT EXISTS judges (judge TEXT PRIMARY KEY, identity TEXT, last_rubric TEXT);
CREATE TABLE IF NOT EXISTS verdicts (
    judge TEXT, pair TEXT, verdict TEXT, PRIMARY KEY (judge, pair)
);
CREATE TABLE IF NOT EXISTS calls (
    judge TEXT, pairs TEXT, reply TEXT, prompt_tokens INTEGER, completion_tokens INTEGER
);
PRAGMA user_version = {FORMAT_VERSION};
"""


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


Item = TypeVar("Item", bound=Keyed)
log = logging.getLogger(__name__)


class VerdictCache:
    """One judge's part of the cache file. Safe to use from several threads and processes."""

    def __init__(self, path: Path, identity: Json) -> None:
        self.path, self.identity, self.judge = path, identity, digest(identity)
        self._lock = threading.Lock()
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._explained():
            self._db = sqlite3.connect(path, timeout=120, check_same_thread=False)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise AuditError(f"{path} is from a newer release; upgrade roundtrip-audit")
            if self._db.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("its pages are damaged")
            if version == 1:
                self._db.execute(f"PRAGMA application_id = {BEGUN_AT_VERSION_1}")
                self._db.execute(DROP_PARTLY_READ)
            self._db.executescript(SCHEMA)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # such as a full disk; the file itself is whole
            raise AuditError(f"The verdict cache {self.path} can't be used: {error}") from None
        except sqlite3.DatabaseError:
            self._db.close()
            kept = set_aside(self.path)
            raise AuditError(
                f"The verdict cache {self.path} was damaged, and is kept as {kept.name}. "
                f"{_salvage(kept, self.path)} verdicts are saved. Put back a backup if you have "
                "one, or run again to judge the other pairs anew."
            ) from None

    def close(self) -> None:
        self._db.close()

    def verdicts(self, pairs: Iterable[Item]) -> dict[Item, Verdict]:
        """The cached verdicts on these items. A damaged one is deleted, so it is judged again."""
        query = "SELECT pair, CAST(verdict AS BLOB) FROM verdicts WHERE judge = ?"
        with self._explained():
            stored = dict(self._db.execute(query, (self.judge,)))
        found = {item: _parsed(stored[item.key]) for item in pairs if item.key in stored}
        if damaged := [(self.judge, item.key) for item, verdict in found.items() if not verdict]:
            log.warning(
                "%d verdicts in %s are damaged, and are judged again", len(damaged), self.path
            )
            with self._lock, self._explained(), self._db:
                self._db.executemany("DELETE FROM verdicts WHERE judge = ? AND pair = ?", damaged)
        return {item: verdict for item, verdict in found.items() if verdict}

    def note_identity(self) -> None:
        with self._explained(), self._db:
            row = (self.judge, json.dumps(self.identity))
            self._db.execute("INSERT OR REPLACE INTO judges VALUES (?, ?, NULL)", row)

    def is_empty(self) -> bool:
        return not self._db.execute(
            "SELECT 1 FROM verdicts WHERE judge = ?", (self.judge,)
        ).fetchone()

    def judged_keys(self) -> set[str]:
        """The keys of the pairs on which any judge has given a verdict."""
        return {key for (key,) in self._db.execute("SELECT DISTINCT pair FROM verdicts")}

    def save(
        self,
        verdicts: Mapping[Item, Verdict],
        call: tuple[Iterable[Item], str, int | None, int | None] | None = None,
    ) -> None:
        """Store verdicts, with their `call`: the pairs asked, the reply and its token counts."""
        rows = [(self.judge, pair.key, json.dumps(vars(v))) for pair, v in verdicts.items()]
        with self._lock, self._explained(), self._db:
            self._db.executemany("INSERT OR IGNORE INTO verdicts VALUES (?, ?, ?)", rows)
            if call:
                asked = json.dumps([pair.key for pair in call[0]])
                row = (self.judge, asked, *call[1:])
                self._db.execute("INSERT INTO calls VALUES (?, ?, ?, ?, ?)", row)

    def usage(self, pairs: Iterable[Keyed]) -> Json:
        """The calls and tokens spent on these pairs, in this run and in earlier ones."""
        keys = {pair.key for pair in pairs}
        query = "SELECT pairs, prompt_tokens, completion_tokens FROM calls WHERE judge = ?"
        rows = self._db.execute(query, (self.judge,))
        calls = [tokens for asked, *tokens in rows if not keys.isdisjoint(json.loads(asked))]
        counted = [tokens for tokens in calls if None not in tokens]
        return {
            "calls": len(calls),
            "prompt_tokens": sum(tokens[0] for tokens in counted) if counted else None,
            "completion_tokens": sum(tokens[1] for tokens in counted) if counted else None,
        }

    def replies_by_key(self) -> dict[str, str]:
        """The reply of the first call that asked about each item."""
        query = "SELECT pairs, reply FROM calls WHERE judge = ? ORDER BY rowid DESC"
        rows = self._db.execute(query, (self.judge,))
        return {key: reply for asked, reply in rows for key in json.loads(asked)}

    def tokens_by_key(self) -> dict[str, int | None]:
        """The tokens spent on each item, where each call asked about one."""
        query = """SELECT pairs, SUM(prompt_tokens + completion_tokens) FROM calls
            WHERE judge = ? GROUP BY pairs"""
        rows = self._db.execute(query, (self.judge,))
        return {json.loads(asked)[0]: tokens for asked, tokens in rows}


def is_from_version_1(path: Path) -> bool:
    """Whether the cache was created in format 1, by a release whose default rubric was v1."""
    with suppress(OSError), path.open("rb") as file:
        header = file.read(72)  # https://www.sqlite.org/fileformat.html#the_database_header
        return 1 in (int.from_bytes(header[60:64]), int.from_bytes(header[68:72]))
    return False


def _parsed(stored: bytes) -> Verdict | None:
    with suppress(ValueError, TypeError):
        verdict = Verdict(**json.loads(stored))
        return verdict if verdict.label in (*LABELS, *OTHER_LABELS) else None
    return None


def _salvage(damaged: Path, path: Path) -> int:
    """Scan a damaged cache's bytes for verdicts, copy them to a new cache, and return how many."""
    content, rows = damaged.read_bytes().decode("latin-1"), set()
    for found in re.finditer(r'([0-9a-f]{16})([0-9a-f]{16})(?=\{"label": )', content):
        with suppress(ValueError):
            verdict, _ = json.JSONDecoder().raw_decode(content, found.end())
            rows.add((*found.groups(), json.dumps(verdict)))
    with closing(sqlite3.connect(path)) as new, closing(sqlite3.connect(damaged)) as old, new:
        new.executescript(SCHEMA)
        saved = new.executemany("INSERT OR IGNORE INTO verdicts VALUES (?, ?, ?)", rows).rowcount
        for table, columns in (("judges", "?, ?, ?"), ("calls", "?, ?, ?, ?, ?")):
            with suppress(sqlite3.DatabaseError):
                old.execute("PRAGMA writable_schema = ON")  # lets a file that was cut short be read
                readable = old.execute(f"SELECT * FROM {table}")
                new.executemany(f"INSERT INTO {table} VALUES ({columns})", readable)
    return saved


def holds_any(path: Path, pairs: Iterable[Keyed]) -> bool:
    """Whether the cache holds a verdict, from any judge, on one of these pairs."""
    if not path.exists():
        return False
    with closing(VerdictCache(path, {})) as cache:
        return not cache.judged_keys().isdisjoint(pair.key for pair in pairs)


def collect(
    ask: Callable[[Sequence[Item], VerdictCache], Generator[tuple[Item, Verdict], None, None]],
    pairs: Sequence[Item],
    cache: VerdictCache,
    max_failed_share: float,
    length: Callable[[Item], int] = lambda _: 0,
) -> dict[Item, Verdict]:
    """A verdict on each item, from the cache or else from `ask`. `length` weighs the progress."""
    verdicts = cache.verdicts(pairs)
    new = [pair for pair in pairs if pair not in verdicts]
    log.info("%d distinct items to judge, %d of them in the cache", len(pairs), len(verdicts))
    if not new:
        return verdicts
    failures: Counter[str] = Counter()
    progress = Progress("Judging", len(new), sum(map(length, new)))
    with closing(ask(new, cache)) as stream, progress:
        for pair, verdict in stream:
            progress.advance(1, length(pair))
            verdicts[pair] = verdict
            if verdict.label is None:
                failures[verdict.reason] += 1
            if failures.total() > max_failed_share * len(pairs):
                raise AuditError(
                    f"{failures.total()} of {len(pairs)} pairs could not be judged, which is over "
                    f"judge.max_failed_share ({max_failed_share:g}). The commonest cause: "
                    f"{failures.most_common(1)[0][0]}. Finished verdicts are kept for the next run."
                )
    if failures:
        log.warning("%d pairs could not be judged, and are counted as failed", failures.total())
    return verdicts
