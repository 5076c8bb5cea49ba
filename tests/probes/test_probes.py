"""Probes: what counts as a changed slot, what makes a finding, and the page."""

import re
from pathlib import Path

import pytest
import yaml

from roundtrip_audit import AuditError
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.probes.results import changed_slots, probe_results
from roundtrip_audit.probes.templates import ProbeSentence, load_probes
from roundtrip_audit.readers.pairs import make_pair
from roundtrip_audit.records import Texts
from support import weak_codecs
from support.project import Project
from support.weak_codecs import RANDOM_ERRORS, WEAKNESSES, careless, weak

CODECS = weak_codecs.__file__
SIZES = {
    "levels": {10: "{######}", 2: "{##}"},
    "templates": ["we sold {} maps.", "we lost {} keys."],
}


def own(**content):
    Path("mine.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return load_probes(load_config(overrides={"probes": "mine.yaml"}))


def results_of(edit, seed=0, file=None, **fields):
    file = file or load_probes(load_config())
    trials, names = file.sentences(seed), dict.fromkeys(["id", "sentence", "condition", "strategy"])
    pairs = [
        make_pair(Texts(t.text, edit(t.text)), 0, **names, **{k: f(t) for k, f in fields.items()})
        for t in trials
    ]
    return probe_results(file, trials, {"toy": pairs})


@pytest.mark.parametrize(
    ("marked", "output", "changed"),
    [
        ("We sold [12] maps.", "Twelve maps were sold.", [False]),
        ("We sold [1000] maps.", "We sold 1,000 maps.", [False]),
        ("We sold [12] maps.", "We sold 120 maps.", [True]),
        ("We sold [12] maps.", "We sold 12 million maps.", [True]),
        ("We sold [12] of 12 maps.", "We sold 9 of 12 maps.", [True]),
        ("We sold [12] maps.", "", [True]),
        ("It did [not] rain.", "It didn't rain.", [False]),
        ("It will [never] rain.", "It won't rain.", [False]),
        ("It did [not] rain.", "It did rain.", [True]),
        ("It will [soon] rain.", "It will not rain soon.", [True]),
        ("We saw [Ann] there.", "We saw Anna there.", [True]),
        ("We saw [安娜] there.", "We saw 娜安 there.", [True]),
        ("[Ada] paid [Bob].", "Bob paid Ada.", [True, True]),
        ("[Ada] paid [Bob].", "Bob was paid by Ada.", [False, False]),
        ("[Ada] paid [Bob].", "Ada was paid by Bob.", [True, True]),
        ("[Ada] was paid by [Bob].", "Bob paid Ada.", [False, False]),
        ("[Ada] paid [Bob].", "Bob got money from Ada.", [False, False]),
        ("[Ada] paid [Bob].", "Ada paid Tom.", [False, True]),
        ("[Ada Byron] and [Bob] paid.", "Bob and Ada Byron paid.", [False, False]),
        ("Buy [rope], [salt] and [tea].", "Buy tea and rope.", [False, True, False]),
        ("It rained[?]", "It rained.", [True]),
    ],
)
def test_a_slot_is_compared_by_value(marked, output, changed):
    found = enumerate(re.finditer(r"\[.*?\]", marked))
    slots = [(slot.start() - 2 * n, slot.end() - 2 * n - 2) for n, slot in found]
    trial = ProbeSentence("", "", "", re.sub(r"[][]", "", marked), slots)
    assert changed_slots(trial, output, "eng_Latn", negations=True) == changed


def test_the_shipped_levels_are_what_they_say():
    trials = load_probes(load_config()).sentences(1)
    sizes = {
        "digits": lambda trial: len(re.search(r"\d+", trial.text)[0]),
        "list length": lambda trial: len({trial.text[a:b] for a, b in trial.slots}),
        "sentence length": lambda trial: len(trial.text.split()),
    }
    assert all(sizes[t.probe](t) == int(t.level) for t in trials if t.probe in sizes)
    assert {len(t.text.split()) for t in trials if t.probe == "who does what"} == {9}
    assert len(trials) == 1510 and all(trial.text[0].isupper() for trial in trials)
    assert not any(any(changed_slots(t, t.text.lower(), "eng_Latn", True)) for t in trials)


def test_weaknesses_are_named_worst_first():
    found = results_of(lambda text: weak("negation", 0)(WEAKNESSES["digits"](text)))["findings"]
    assert [finding["words"] for finding in found] == [
        "numbers of 5 digits or more come back changed",
        "negated statements come back changed",
    ]
    assert [found[0]["rate"][key] for key in ("count", "total", "documents")] == [120, 120, 10]


@pytest.mark.parametrize("name", list(RANDOM_ERRORS)[::2])
def test_random_errors_give_rates_and_no_finding(name):
    found = results_of(careless(name, 0))
    assert found["findings"] == [] and 0.04 < found["rates"]["digits"]["toy"]["all"]["value"] < 0.3


def test_the_slots_of_one_sentence_are_not_independent_evidence():
    levels = {1: "{###}", 12: " or ".join(["{###}"] * 12)}
    file = own(probes={"list": {"levels": levels, "templates": ["Take {}."], "repeats": 40}})
    three = [trial.text for trial in file.sentences(0) if trial.level == "12"][:3]
    assert results_of(lambda text: "" if text in three else text, file=file)["findings"] == []
    last_lost = results_of(lambda text: text.rsplit(" or ", 3)[0], file=file)["findings"]
    assert last_lost[0]["rate"]["value"] == 0.25


def test_a_loss_names_the_tokenizer_a_cut_or_an_empty_output():
    file = own(probes={"size": SIZES})
    found = results_of(
        lambda text: "" if "keys" in text else "We sold",
        file=file,
        reachable=lambda trial: re.sub(r"\d{6} maps", "⁇ maps", trial.text),
        output_cut=lambda trial: True,
    )
    assert found["losses"] == {"empty": 12, "tokenizer": 6, "cut": 6}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"templates": ["No gap."]}, "exactly one of 'No gap.' and the level '10' needs {}"),
        ({"templates": ["{} {town}"]}, "draws {town}; the choices are city, 1 to 15 # signs"),
        ({"templates": ["{} {city"]}, "a brace without its partner"),
        ({"templates": ["{} {city} {city}"]}, "more times than it has entries"),
        ({"levels": {"a": "x", "b": "y"}}, "has nothing to check"),
        ({"levels": {"a": "{city}"}}, "at least 2 items"),
        ({"repeat": 2}, "did you mean 'repeats'"),
    ],
)
def test_a_mistake_in_the_templates_gets_one_message(change, message):
    with pytest.raises(AuditError, match=f"^mine.yaml: probes.size.*{re.escape(message)}"):
        own(values={"city": ["Oslo"]}, probes={"size": SIZES | change})


def test_the_probes_must_be_in_the_studys_language():
    with pytest.raises(AuditError, match="are in eng_Latn, and the study is in deu_Latn"):
        load_probes(load_config(overrides={"language": "deu_Latn"}))


def test_the_target_needs_only_codecs_and_keeps_its_round_trips(tmp_path):
    own(probes={"<b>size</b> | $x$": SIZES})
    systems = {"good": {"codec": f"{CODECS}:Copy"}, "bad": {"codec": f"{CODECS}:LongNumbers"}}
    project = Project(tmp_path, probes="mine.yaml", systems=systems, watch=[CODECS])
    assert "See out/probes.md" in project.run("probes").stderr
    page, kept = (project.out / "probes.md").read_text(), project.kept("round-trips")
    assert page.splitlines()[2] == (
        r"1. **Where \<b\>size\</b> \| \$x\$ is 10 or more, values come back changed in 100.0% of "
        "cases** under bad, against 0.0% otherwise."
    )
    assert "| Probe | Level | bad | good |" in page and "<b>" not in page
    written = {file.name for file in project.out.glob("[!.]*")}
    assert written == {"probes.md", "probes.json", "figures", "kept", "logs", "settings.json"}
    own(probes={"size": SIZES})
    project.stages("probes")
    assert list(project.read("probes.json")["rates"]["size"]["good"]["levels"]) == ["2", "10"]
    assert project.kept("round-trips") == kept and len(kept) == 2


@pytest.mark.full
@pytest.mark.parametrize("name", [*WEAKNESSES, *RANDOM_ERRORS])
def test_a_weakness_is_named_and_chance_is_not_19_times_in_20(name):
    right = 0
    for seed in range(100, 120):  # the test and the probes were chosen on lower seeds
        edit = (weak if name in WEAKNESSES else careless)(name, seed)
        named = [finding["probe"] for finding in results_of(edit, seed)["findings"]]
        right += name in named if name in WEAKNESSES else not named
    print(f"{name}: {right} of 20")
    assert right >= 19
