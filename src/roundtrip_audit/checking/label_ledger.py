"""An append-only record of the judges, rubrics and hand labels that a folder has seen, in order.

A judge that came after a pair's first label may have been tuned on it. Two judges are the same if
they have the same backend, model and wording, and differ on no pair that both have judged. So an
edit to code, weights or coefficients makes a new judge as soon as it changes a verdict.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from roundtrip_audit.records import Json, Parents, digest
from roundtrip_audit.store.artifacts import append_to_ledger, read_kept_ledger

KIND = "label-ledger"
Definitions = dict[str, str]  # as in Rubric.definitions


def judge_event(labels: Json) -> Json:
    """The ledger's entry for the judge of a labels file."""
    judge = labels["judge"]
    wording = (
        None if judge["backend"] == "nli" and "edit" not in judge else judge.get("rubric_digest")
    )
    return {
        "event": "judge",
        "judge": [judge["backend"], judge["model"], wording],
        "verdicts": {row["key"]: row["label"] for row in labels["rows"]},
    }


def older_than(judge: Json, events: Sequence[Json]) -> set[str]:
    """The keys of the pairs that had both a label and another judge's verdict before this judge."""
    labelled, judged, unseen = set[str](), set[str](), set[str]()
    for event in events:
        if event["event"] == "labels":
            labelled |= {row["key"] for row in event["rows"]}
        elif event["event"] == "judge":
            if _same(event, judge):
                unseen |= event["verdicts"].keys() - (labelled & judged)
            judged |= event["verdicts"].keys()
    return (labelled & judge["verdicts"].keys()) - unseen


def _same(one: Json, other: Json) -> bool:
    both = ((label, other["verdicts"].get(key)) for key, label in one["verdicts"].items())
    return one["judge"] == other["judge"] and all(a == b for a, b in both if a and b)


class LabelLedger:
    def __init__(self, path: Path) -> None:
        self.path, self.events = path, read_kept_ledger(path, KIND)

    def record_judge(self, judge: Json) -> None:
        known = (event["verdicts"] for event in self._all("judge") if _same(event, judge))
        if not any(verdicts.keys() >= judge["verdicts"].keys() for verdicts in known):
            self._append(**judge)

    def is_first(self, judge: Json) -> bool:
        """Whether `judge` was its pairs' first, and so not tuned on the pairs file's labels."""
        given = {"event": "labels", "rows": [{"key": key} for key in judge["verdicts"]]}
        judges = (event for event in self._all("judge") if event["judge"][0] != "given")
        return not older_than(judge, [given, *judges])

    def began_with_labels(self) -> bool:
        kinds = (event["event"] for event in self.events if event["event"] != "rubric")
        return next(kinds, None) == "labels"

    def record_rubric(self, rubric_digest: str, definitions: Definitions | None) -> None:
        """Record a rubric. `definitions` is None if its file was edited before we read it."""
        if [event["digest"] for event in self._all("rubric")[-1:]] != [rubric_digest]:
            self._append(event="rubric", digest=rubric_digest, definitions=definitions)

    def record_answers(self, answers: Mapping[str, Json], present: Definitions) -> None:
        """Keep each answer that is new or changed. `answers` are by person, then by content key.

        An answer that names no definitions is taken to follow those of the last run.
        """
        shown = [present, *(event["definitions"] for event in self._all("rubric"))]
        kept = self._answers()
        for person, rows in answers.items():
            absent = (name for name in kept if name not in answers and person not in kept)
            if was := next((n for n in absent if _labels(kept[n]) <= _labels(rows)), None):
                self._append(event="labels", person=person, was=was, rows=[])  # a renamed file
                kept = self._answers()
            new = []
            for key, row in rows.items():
                old = kept.get(person, {}).get(key, {})
                if not row["definitions"]:
                    stands = old.get("label") == row["label"]
                    row = row | {"definitions": old["definitions"] if stands else digest(shown[-1])}
                new += [row] if row != old else []
            if new:
                self._append(event="labels", person=person, rows=new)

    def warnings(
        self,
        answers: Mapping[str, Json],
        present: Definitions,
        pairs: Collection[str],
        dropped: Collection[str],
    ) -> Iterator[str]:
        """Say whose labels on these pairs are gone, and whose follow other definitions."""
        known = {digest(each["definitions"]): each["definitions"] for each in self._all("rubric")}
        for person, kept in self._answers().items():
            rows = answers.get(person, {})
            gone = sum(key in pairs and key not in rows for key in kept)
            if gone and person.casefold() not in map(str.casefold, dropped):
                yield (
                    f"An earlier run read labels from {person} that are now gone: {gone} in all. "
                    f"They don't count, but the output folder's kept/{self.path.name} has them. "
                    "If you meant that, list this name under `dropped_labellers`."
                )
            for then, count in Counter(kept[key]["definitions"] for key in rows).items():
                wording = known.get(then) or present
                edited = [n for n in present | wording if wording.get(n) != present.get(n)]
                if edited or then not in {*known, digest(present)}:
                    which = f"of {', '.join(edited)}" if edited else "than any run here has used"
                    yield (
                        f"Labels from {person} were made under other definitions {which}: "
                        f"{count} in all. They are counted as they stand."
                    )

    def parents_beside(self, present: Parents) -> Parents:
        """The `present` sub-categories, and any removed one that people have given."""
        rows = (row for event in self._all("labels") for row in event["rows"])
        return {**{r["subcategory"]: r["label"] for r in rows if r.get("subcategory")}, **present}

    def _answers(self) -> dict[str, dict[str, Json]]:
        """The last answer that was read from each person on each pair."""
        kept: dict[str, dict[str, Json]] = {}
        for event in self._all("labels"):
            rows = kept.setdefault(event["person"], kept.pop(event.get("was", ""), {}))
            rows |= {row["key"]: row for row in event["rows"]}
        return kept

    def _all(self, kind: str) -> list[Json]:
        return [event for event in self.events if event["event"] == kind]

    def _append(self, **event: object) -> None:
        # `compare` orders two folders' events by their times.
        time = datetime.now(UTC).isoformat(timespec="microseconds")
        append_to_ledger(self.path, KIND, time=time, **event)
        self.events.append(event)


def _labels(rows: Mapping[str, Json]) -> set[tuple[str, str]]:
    return {(key, row["label"]) for key, row in rows.items()}
