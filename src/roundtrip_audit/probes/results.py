"""The slots that a codec changes, their share at each level of each probe, and the findings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import pandas as pd
from scipy.stats import hypergeom

from roundtrip_audit.probes.templates import GAP, Probe, ProbeFile, ProbeSentence
from roundtrip_audit.records import CUT, DECODER, TOKENIZER, Json, Pair
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.shapes import Estimate
from roundtrip_audit.text.words import Word, words

EMPTY = "empty"
NOT = "not"
ALPHA = 0.01  # for a whole page; stricter than for an interval, since findings get quoted alone


def probe_results(
    file: ProbeFile, sentences: Sequence[ProbeSentence], conditions: Mapping[str, Sequence[Pair]]
) -> Json:
    """The probes' findings (worst first), rates and rows. Conditions have one pair per sentence."""
    rows = [
        _row(file, sentence, condition, pair)
        for condition, pairs in conditions.items()
        for sentence, pair in zip(sentences, pairs, strict=True)
    ]
    slots = pd.DataFrame(rows).explode("lost").rename_axis("trip").reset_index()
    slots = slots.assign(changed=slots.lost.notna(), document=slots.template)
    tests = len(conditions) * sum(len(list(_contrasts(each))) for each in file.probes.values())
    rates: Json = {name: {} for name in file.probes}
    findings = []
    for (name, condition), part in slots.groupby(["probe", "condition"], sort=False):
        probe = file.probes[str(name)]
        levels = {level: _rate(part[part.level == level]) for level in probe.ordered_levels}
        rates[name][condition] = {"all": _rate(part), "levels": levels}
        worse, p = _worse_levels(probe, part, ALPHA / tests)  # Bonferroni
        if worse:
            said = {"probe": name, "condition": condition, "levels": worse, "p": p * tests}
            findings.append(said | _finding(str(name), probe, part, worse))
    findings.sort(key=lambda finding: -finding["rate"]["value"])
    losses = slots.lost.value_counts().to_dict()
    worst = {
        condition: max(rates, key=lambda name: rates[name][condition]["all"]["value"])
        for condition in conditions
    }
    found = {"findings": findings, "tests": tests, "worst": worst, "losses": losses}
    return found | {"rates": rates, "rows": rows}


def _row(file: ProbeFile, sentence: ProbeSentence, condition: str, pair: Pair) -> Json:
    """One round trip's row, with the cause of each slot's loss, or None if the slot came back."""
    how = file.language, file.probes[sentence.probe].negations
    changed = changed_slots(sentence, pair.reconstruction, *how)
    unwritable = changed_slots(sentence, pair.reachable or sentence.text, *how)
    cause = CUT if pair.input_cut or pair.output_cut else DECODER
    cause = cause if pair.reconstruction.strip() else EMPTY
    return {
        **{"probe": sentence.probe, "template": sentence.template, "level": sentence.level},
        **{"condition": condition, **pair.texts._asdict()},
        "values": [sentence.text[start:end] for start, end in sentence.slots],
        "lost": [
            (TOKENIZER if beyond else cause) if lost else None
            for lost, beyond in zip(changed, unwritable, strict=True)
        ],
    }


def changed_slots(
    sentence: ProbeSentence, output: str, language: str, negations: bool = False
) -> list[bool]:
    """For each slot, whether the output lacks its value, or has it in another role.

    With `negations`, a sentence that gains or loses one has all its slots changed.
    """
    if output == sentence.text:
        return [False] * len(sentence.slots)
    old, new = _words(sentence.text, language), _words(output, language)
    values = [[w for w in old if w.start < end and w.end > start] for start, end in sentence.slots]
    flipped = negations and [w.key for w in old].count(NOT) != [w.key for w in new].count(NOT)
    if flipped or (len(values) == 2 and _swapped(values, old, new)):
        return [True] * len(values)
    return [
        len(_places(value, new)) < len(_places(value, old))
        if value
        else sentence.text[start:end] not in output  # such as a punctuation mark
        for value, (start, end) in zip(values, sentence.slots, strict=True)
    ]


def _words(text: str, language: str) -> list[Word]:
    return [replace(w, key=NOT) if w.kind == "negation" else w for w in words(text, language)]


def _places(value: Sequence[Word], text: Sequence[Word]) -> list[int]:
    wanted, keys = [word.key for word in value], [word.key for word in text]
    return [at for at in range(len(keys)) if keys[at : at + len(wanted)] == wanted]


def _swapped(values: list[list[Word]], old: list[Word], new: list[Word]) -> bool:
    """Whether two values have changed roles around the same words. A rewording is no swap."""

    def reading(text: list[Word]) -> tuple[list[str], bool]:
        """The words between the two values, and whether the first value is the one that acts."""
        first, second = (_places(value, text) for value in values)
        if not len(first) == len(second) == 1:
            return [], False
        start = min(first[0] + len(values[0]), second[0] + len(values[1]))
        between = text[start : max(first + second)]
        passive = any(word.key == "by" for word in between)
        return [word.key for word in between if word.substantial], (first < second) != passive

    (link, acts), (new_link, still_acts) = reading(old), reading(new)
    return bool(link) and link == new_link and acts != still_acts


def _rate(slots: pd.DataFrame) -> Estimate:
    return share(slots.changed, Design(slots))


def _contrasts(probe: Probe) -> Iterator[tuple[list[str], list[str]]]:
    """The comparisons to test in a probe: levels that may be worse, and their baseline levels."""
    levels = probe.ordered_levels
    if probe.is_scale:
        return ((levels[cut:], levels[:cut]) for cut in range(1, len(levels)))
    return (([one], [other]) for one, other in permutations(levels, 2))


def _worse_levels(probe: Probe, slots: pd.DataFrame, alpha: float) -> tuple[list[str], float]:
    """The levels that lose more slots by Fisher's one-sided test, and the least p.

    On a scale, they are those above its clearest cut.
    """
    counts, tried = _independent_counts(slots), []
    for high, low in _contrasts(probe):
        (lost, size), (others, rest) = (counts.loc[side].sum().round() for side in (high, low))
        tried.append((float(hypergeom.sf(lost - 1, size + rest, lost + others, size)), high))
    passed = [min(tried)] if probe.is_scale else tried
    worse = {level for p, levels in passed if p < alpha for level in levels}
    return [level for level in probe.ordered_levels if level in worse], min(tried)[0]


def _independent_counts(slots: pd.DataFrame) -> pd.DataFrame:
    """Each level's changed slots and all its slots, divided by Kish's design effect.

    So a sentence counts once if its slots are always lost together.
    """
    trips = slots.groupby(["level", "trip"]).changed.agg(["sum", "size"])
    lost, size, rate = trips["sum"], trips["size"], slots.changed.mean()
    neighbours = lost @ (size - 1)
    together = lost @ (lost - 1) / neighbours if neighbours else 1
    correlation = max(together - rate, 0) / (1 - rate) if rate < 1 else 1
    return trips.div(1 + (size - 1) * correlation, axis=0).groupby("level").sum()


def _finding(name: str, probe: Probe, slots: pd.DataFrame, worse: list[str]) -> Json:
    among = slots.level.isin(worse)
    lost = slots[among & slots.changed]
    where = f"{GAP} or more" if probe.is_scale else GAP
    usual = f"where {name} is {where}, values come back changed"
    listed = " or ".join(filter(None, [", ".join(worse[:-1]), worse[-1]]))
    return {
        "words": (probe.finding or usual).replace(GAP, worse[0] if probe.is_scale else listed),
        "rate": _rate(slots[among]),
        "otherwise": _rate(slots[~among]),
        "losses": lost.lost.value_counts().to_dict(),
        "example": lost.iloc[0][["original", "reconstruction"]].to_dict(),
    }
