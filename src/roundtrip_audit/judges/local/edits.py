"""How the `auto` backend revises the embedded judge's verdicts to follow an edited rubric.

The chat model reads each pair under the shipped rubric and under the user's. Alone it is a worse
judge than the embedded one, so only the difference between its two readings counts.
"""

import json
import logging
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import TooLong
from roundtrip_audit.judges import VERSIONS, ByLanguage
from roundtrip_audit.judges.local import examples
from roundtrip_audit.judges.local.judge import LocalJudge
from roundtrip_audit.judges.local.prompt import FewShot, Solved, Turns
from roundtrip_audit.judges.local.scale import CUT_OFF, GUIDANCE, Answers, Scale, anchors, chance_at
from roundtrip_audit.notices import NOTE
from roundtrip_audit.progress import Progress
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Json, Texts, Verdict, digest
from roundtrip_audit.store.verdicts import ANSWERED, Item, VerdictCache
from roundtrip_audit.text.diff import visible

LEAST_MOVE = 0.2  # on the scale from the harmless anchors to the planted ones
LEAST_KIND_MOVE = 0.5  # in the probability of one kind of error
MOVED = "the edit to the rubric moves this pair"
TAKEN_TO_MEAN = "The edit is taken to mean these examples. If one is wrong, add your own."

ScaledAnswers = tuple[Scale, Answers]  # a pair's answers, with the scale of their prompt

log = logging.getLogger(__name__)


def revised(verdict: Verdict, before: ScaledAnswers, after: ScaledAnswers) -> Verdict:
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

    def revise(self, verdicts: ByLanguage, entails: examples.Entails) -> Json:
        """Revise the embedded judge's verdicts in place, and describe that for the report."""
        rules = list(examples.new_rules(self.shipped, self.edited, entails))
        groups = {language: sorted(pairs) for language, pairs in verdicts.items() if pairs}
        self._announce(rules, groups)
        written = self._examples(rules)
        if written:  # shown before the long part, since the model can misread a rule
            listed = (
                f"\n  {label}: {visible(old)} → {visible(new)}" for label, (old, new) in written
            )
            log.info("%s%s", TAKEN_TO_MEAN, "".join(listed), extra=NOTE)
        before = self._read(FewShot(self.shipped), groups, "the shipped rubric")
        after = self._read(FewShot(self.edited, written), groups, "your rubric")
        read = before.keys() & after.keys()
        for key in read:
            language, pair = key
            verdicts[language][pair] = revised(verdicts[language][pair], before[key], after[key])
        return {
            "model": self.reader.name,
            "moved": sum(verdicts[language][pair].reason == MOVED for language, pair in read),
            "too_long": sum(map(len, groups.values())) - len(read),
            "rules": [rule.sentence for rule in rules if rule.sentence != examples.UNWORDED],
            "examples": [{"label": label, **pair._asdict()} for label, pair in written],
        }

    def _announce(self, rules: list[examples.Rule], groups: dict[str, list[Texts]]) -> None:
        def unread(prompt: FewShot) -> int:
            return sum(len(self._missing(prompt.turns, groups[code], code)) for code in groups)

        count = sum(map(len, groups.values()))
        if not self._missing(examples.writing_prompt(), rules, ENGLISH):
            count = unread(FewShot(self.edited, self._examples(rules)))
        if count := count + unread(FewShot(self.shipped)):
            self.reader.announce(count)

    def _examples(self, rules: list[examples.Rule]) -> list[Solved]:
        write = partial(self.reader.each, partial(examples.examples_of, reader=self.reader))
        activity = "Writing examples of the edit"
        found = self._results(write, examples.writing_prompt(), rules, ENGLISH, activity)
        return [(label, Texts(*pair)) for rule in rules for label, pair in found[rule]]

    def _read(
        self, prompt: FewShot, groups: dict[str, list[Texts]], name: str
    ) -> dict[tuple[str, Texts], ScaledAnswers]:
        """Have the chat model read each language's pairs, skipping any that is too long."""

        def answers(pairs: list[Texts], language: str, activity: str) -> dict[Texts, Answers]:
            def ask(batch: Sequence[Texts]) -> list[Any]:
                return list(map(_stored, self.reader.ask(prompt, batch, language)))

            found = self._results(ask, prompt.turns, pairs, language, f"{activity} under {name}")
            return {pair: Answers(*found[pair]) for pair in pairs if found[pair]}

        if not groups:
            return {}
        known = anchors()
        read = answers(list(known), ENGLISH, "Setting the cut-off")
        scale = Scale.of([known[pair] for pair in read], list(read.values()))
        return {
            (language, pair): (scale, found)
            for language, pairs in groups.items()
            for pair, found in answers(pairs, language, "Reading").items()
        }

    def _results(
        self,
        work: Callable[[Sequence[Item]], list[Any]],
        turns: Turns,
        items: Sequence[Item],
        language: str,
        activity: str,
    ) -> dict[Item, Any]:
        """Items' results, as JSON values. `work` gives those of a batch that is not cached."""
        new = self._missing(turns, items, language)
        found = self.judge.remembered[turns, language]
        with closing(self._cache(turns, language)) as cache, Progress(activity, len(new)) as bar:
            for batch in self.reader.batches(new, [turns]):
                stored = dict(zip(batch, map(json.dumps, work(batch)), strict=True))
                cache.save({item: Verdict(ANSWERED, reason=text) for item, text in stored.items()})
                found |= {item: json.loads(text) for item, text in stored.items()}
                bar.advance(len(batch))
        return found

    def _missing(self, turns: Turns, items: Sequence[Item], language: str) -> list[Item]:
        """Load the items' cached results into `judge.remembered`, and list those that have none.

        That memory outlasts a call of `judge()`, which has no cache file.
        """
        found = self.judge.remembered.setdefault((turns, language), {})
        with closing(self._cache(turns, language)) as cache:
            found |= {item: json.loads(one.reason) for item, one in cache.verdicts(items).items()}
        return [item for item in items if item not in found]

    def _cache(self, turns: Turns, language: str) -> VerdictCache:
        model = self.reader.name, self.reader.revision, self.reader.precision
        identity = {"readings": digest(turns), "model": model, "language": language}
        return VerdictCache(self.cache_path, identity | {"code": VERSIONS["local"]})


def _stored(answers: Answers | TooLong) -> list[Any] | None:
    if isinstance(answers, TooLong):
        return None
    return [answers.table.tolist(), list(answers.changes), answers.subcategories]
