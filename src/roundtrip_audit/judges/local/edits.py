"""How the `auto` backend revises the embedded judge's verdicts to follow an edited rubric.

The chat model reads each pair under the shipped rubric and under the user's. Alone it is a worse
judge than the embedded one, so only the difference between its two readings counts.
"""

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import TooLong
from roundtrip_audit.judges import VERSIONS
from roundtrip_audit.judges.local import examples, prompt
from roundtrip_audit.judges.local.judge import LocalJudge
from roundtrip_audit.judges.local.scale import CUT_OFF, GUIDANCE, Answers, Scale, anchors, chance_at
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.notices import NOTE
from roundtrip_audit.progress import Progress
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Json, Texts, Verdict, digest
from roundtrip_audit.store.verdicts import ANSWERED, IN_MEMORY, Item, VerdictCache
from roundtrip_audit.text.diff import visible

LEAST_MOVE = 0.2  # on the scale from the harmless anchors to the planted ones
LEAST_KIND_MOVE = 0.5  # in the probability of one kind of error
MOVED = "the edit to the rubric moves this pair"
TAKEN_TO_MEAN = "The edit is taken to mean these examples. If one is wrong, add your own."

Reading = tuple[Scale, Answers]
Spoken = tuple[Texts, str]  # a pair with its language

log = logging.getLogger(__name__)


def revised(verdict: Verdict, before: Reading, after: Reading) -> Verdict:
    """Revise the embedded verdict by the chat model's readings before and after a rubric edit."""
    was, now = (scale.place(answers.doubt) for scale, answers in (before, after))
    kinds_were, kinds = (scale.kinds(answers) for scale, answers in (before, after))
    (scale, answers), move = after, now - was
    # A pair starts no lower than the harmless anchors, or no edit could flag a true synonym.
    place = max(was, 0) + (1 + GUIDANCE) * move
    kind = (kinds + GUIDANCE * (kinds - kinds_were)).argmax()
    score = round(chance_at(place), 4)
    if verdict.label == FAITHFUL:
        if place > CUT_OFF and move > LEAST_MOVE:
            verdict = Verdict(FABRICATIONS[kind], score, MOVED, scale.blamed(answers))
    elif place < CUT_OFF and move < -LEAST_MOVE:
        verdict = Verdict(FAITHFUL, score, MOVED, verdict.words)
    elif kinds[kind] - kinds_were[kind] > LEAST_KIND_MOVE and FABRICATIONS[kind] != verdict.label:
        verdict = replace(verdict, label=FABRICATIONS[kind], reason=MOVED)
    return replace(verdict, subcategory=answers.subcategories.get(verdict.label or ""))


class Edit:
    """A user's edit to a shipped rubric. The chat model's readings and examples are cached."""

    def __init__(self, judge: LocalJudge, cache_path: Path) -> None:
        self.judge, self.reader, self.cache_path = judge, judge.reader, cache_path
        self.edited, self.shipped = judge.rubrics

    def follow(
        self, verdicts: Mapping[Spoken, Verdict], entails: examples.Entails
    ) -> tuple[dict[Spoken, Verdict], Json]:
        """Revise the embedded judge's verdicts, and describe what was done for the report."""
        rules, pairs = [*examples.new_rules(self.shipped, self.edited, entails)], [*verdicts]
        self._announce(rules, pairs)
        written = self._examples(rules)
        if written:  # shown before the long part, since the model can misread a rule
            listed = (
                f"\n  {label}: {visible(old)} → {visible(new)}" for label, (old, new) in written
            )
            log.info("%s%s", TAKEN_TO_MEAN, "".join(listed), extra=NOTE)
        before = self._readings(self.shipped, prompt.lesson(self.shipped), pairs)
        after = self._readings(self.edited, prompt.lesson(self.edited, written), pairs)
        read = {
            pair: revised(verdicts[pair], before[pair], after[pair])
            for pair in before.keys() & after.keys()
        }
        return {**verdicts, **read}, {
            "model": self.reader.name,
            "moved": sum(verdict.reason == MOVED for verdict in read.values()),
            "too_long": len(verdicts) - len(read),
            "examples": [{"label": label, **pair._asdict()} for label, pair in written],
        }

    def _announce(self, rules: Sequence[examples.Rule], pairs: Sequence[Spoken]) -> None:
        def unread(lesson: prompt.Turns) -> int:
            return sum(
                len(some) - len(self._known(lesson, some, language))
                for language, some in _by_language(pairs).items()
            )

        count = len(pairs)
        if len(self._known(examples.lesson(), rules)) == len(rules):
            count = unread(prompt.lesson(self.edited, self._examples(rules)))
        if count := count + unread(prompt.lesson(self.shipped)):
            self.reader.announce(count)

    def _examples(self, rules: Sequence[examples.Rule]) -> list[prompt.Solved]:
        def write(rule: examples.Rule) -> list[prompt.Solved]:
            return examples.examples_of(rule, self.reader)

        found = self._results(write, examples.lesson(), rules, "Writing examples of the edit")
        return [(label, Texts(*pair)) for rule in rules for label, pair in found[rule]]

    def _readings(
        self, rubric: Rubric, lesson: prompt.Turns, pairs: Sequence[Spoken]
    ) -> dict[Spoken, Reading]:
        """Have the chat model read pairs after a few-shot prompt, skipping any that is too long."""

        def answers(some: Sequence[Texts], language: str, activity: str) -> dict[Texts, Answers]:
            def ask(pair: Texts) -> list[Any] | None:
                try:
                    found = self.reader.ask(lesson, rubric, pair, language)
                except TooLong:
                    return None
                return [found.table.tolist(), [*found.changes], found.subcategories]

            found = self._results(ask, lesson, some, activity, language, [rubric])
            return {pair: Answers(*found[pair]) for pair in some if found[pair]}

        if not pairs:
            return {}
        known, which = anchors(), "your" if rubric is self.edited else "the shipped"
        read = answers([*known], ENGLISH, f"Setting the cut-off under {which} rubric")
        scale = Scale.of([known[pair] for pair in read], [*read.values()])
        return {
            (pair, language): (scale, found)
            for language, some in _by_language(pairs).items()
            for pair, found in answers(some, language, f"Reading under {which} rubric").items()
        }

    def _results(
        self,
        work: Callable[[Item], Any],
        lesson: prompt.Turns,
        items: Sequence[Item],
        activity: str,
        language: str = ENGLISH,
        rubrics: Sequence[Rubric] = (),
    ) -> dict[Item, Any]:
        """Each item's result, as JSON values, from the cache or else computed by `work`."""
        found = self._known(lesson, items, language)
        new = [item for item in items if item not in found]
        with closing(self._cache(lesson, language)) as cache, Progress(activity, len(new)) as bar:
            for batch in self.reader.in_batches(work, new, [lesson], rubrics, language):
                stored = {k: Verdict(ANSWERED, reason=json.dumps(v)) for k, v in batch.items()}
                cache.save(stored)
                found |= {item: json.loads(one.reason) for item, one in stored.items()}
                bar.advance(len(batch))
        if self.cache_path == IN_MEMORY:  # `judge()` is called again and again, and writes no file
            self.judge.remembered.setdefault((lesson, language), {}).update(found)
        return found

    def _known(
        self, lesson: prompt.Turns, items: Sequence[Item], language: str = ENGLISH
    ) -> dict[Item, Any]:
        remembered = self.judge.remembered.get((lesson, language), {})
        with closing(self._cache(lesson, language)) as cache:
            stored = {item: json.loads(one.reason) for item, one in cache.verdicts(items).items()}
        return {item: remembered[item] for item in items if item in remembered} | stored

    def _cache(self, lesson: prompt.Turns, language: str) -> VerdictCache:
        model = self.reader.name, self.reader.revision, self.reader.precision
        identity = {"readings": digest(lesson), "model": model, "language": language}
        return VerdictCache(self.cache_path, identity | {"code": VERSIONS["local"]})


def _by_language(pairs: Sequence[Spoken]) -> dict[str, list[Texts]]:
    groups: dict[str, list[Texts]] = {}
    for pair, language in pairs:
        groups.setdefault(language, []).append(pair)
    return groups
