"""The default judge, with its real models, on sentences written for this test."""

import json
import random
import re
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml
from transformers import AutoModel, AutoTokenizer

import roundtrip_audit
from roundtrip_audit.checking.planting import plant
from roundtrip_audit.config.judges import MULTILINGUAL_MODEL
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.embedded.adapter import Adapter
from roundtrip_audit.judges.embedded.blend import DEFAULT_MODELS, EARLIER_MODELS
from roundtrip_audit.judges.embedded.judge import EmbeddedJudge
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.models.loading import literal_tokenizer, pretrained
from roundtrip_audit.models.nli import NliModel, open_classifier
from roundtrip_audit.readers.pairs import make_pair
from roundtrip_audit.records import LABELS, Reading, Texts
from roundtrip_audit.store.verdicts import VerdictCache
from support.project import ROOT, Project, write_jsonl
from support.small_sonar import sentences

SMALL = "cross-encoder/nli-MiniLM2-L6-H768"
ORIGINAL = "In 2019 Marchetti sold forty paintings to Dubois at an auction in Geneva."
CASES = [
    ("faithful", "In 2019, Marchetti sold 40 paintings to Dubois at an auction in Geneva."),
    ("faithful", "Marchetti sold forty paintings to Dubois at a Geneva auction in 2019."),
    ("entity-substitution", ORIGINAL.replace("Marchetti", "Marchesi")),
    ("entity-substitution", ORIGINAL.replace("paintings", "horses")),
    ("number", ORIGINAL.replace("2019", "2009")),
    ("negation", ORIGINAL.replace("sold", "didn't sell")),
    ("role-swap", "In 2019 Dubois sold forty paintings to Marchetti at an auction in Geneva."),
    ("added", ORIGINAL.replace("paintings", "stolen paintings")),
    ("dropped", "In 2019 Marchetti sold forty paintings."),
    ("garbled", "auction forty In at Geneva to sold an 2019 in Dubois paintings Marchetti."),
    ("garbled", "In 2019 Marchetti sold" + " so that this means" * 6),
    ("garbled", ""),
]


def judge(texts, **settings):
    config = load_config(overrides={"judge": settings})
    pairs = [make_pair(t, id="", sentence="", condition="", strategy="") for t in texts]
    return label_pairs(pairs, config.judge, config.cache_path, "cpu")


def test_each_category(tmp_path):
    write_jsonl(tmp_path / "p.jsonl", [{"original": ORIGINAL, "output": text} for _, text in CASES])
    rows = roundtrip_audit.judge("p.jsonl").to_dict("records")
    assert [row["label"] for row in rows] == [label for label, _ in CASES]
    assert max(row["score"] for row in rows[:2]) < min(row["score"] for row in rows[2:])
    assert [rows[2]["words"], rows[4]["words"]] == [["Marchetti → Marchesi"], ["2019 → 2009"]]


@pytest.mark.parametrize("model", [SMALL, *DEFAULT_MODELS, MULTILINGUAL_MODEL])
def test_markers_in_a_text_are_read_as_characters(model):
    ours, plain = literal_tokenizer(model), pretrained(AutoTokenizer.from_pretrained, model)

    def markers(*pair):
        return [token for token in ours(*pair).input_ids if token in plain.all_special_ids]

    for marker in plain.all_special_tokens:
        text = f"Type {marker} or a{marker}{marker}."
        assert markers(text, marker) == markers("a", "b")
        assert ours.decode(ours(text, add_special_tokens=False).input_ids) == text
    assert markers("［SEP］", "b") == markers("a", "b")  # which is normalised to the marker
    for text in (ORIGINAL, " See [1], [SEP or <b>x</b>:  a < s.\n", "他明天会参加。", ""):
        assert ours(text, ORIGINAL, return_offsets_mapping=True) == plain(
            text, ORIGINAL, return_offsets_mapping=True
        )


SMALL_CHANGES = [
    ("number", "The balance was \u22125 last week.", "\u22125", "5"),
    ("number", "Stir in ½ cup of milk.", "½", "¾"),
    ("number", "We kept samples with pH > 7.", ">", "<"),
    ("number", "The ticket cost ¥500.", "¥", "₹"),
    ("number", "The laser draws 5 mW.", "mW", "MW"),
    ("entity-substitution", "After lunch she signed the lease.", "she", "he"),
    ("negation", "The new road made the trip cheap.", "cheap", "expensive"),
]
AMONG_SYNONYMS = [
    ("role-swap", "On Monday the tenant sued the landlord over a large bill for fixing the roof."),
    ("added", "On Monday the landlord sued the deaf tenant over a large bill for fixing the roof."),
    ("dropped", "The landlord sued the tenant over a large bill for fixing the roof."),
    (
        "entity-substitution",
        "On Monday the landlord sued the tenant over a large bill for fixing the car.",
    ),
]


@pytest.mark.full
def test_the_category_and_words_come_from_the_change_that_matters():
    original = "On Monday the landlord sued the tenant over a big bill for repairing the roof."
    pairs = [Texts(text, text.replace(old, new)) for _, text, old, new in SMALL_CHANGES]
    pairs += [Texts(original, text) for _, text in AMONG_SYNONYMS]
    verdicts, description = judge(pairs)
    small, among = verdicts[: len(SMALL_CHANGES)], verdicts[len(SMALL_CHANGES) :]
    assert [(v.label, v.words) for v in small] == [
        (label, [f"{old} → {new}"]) for label, _, old, new in SMALL_CHANGES
    ]
    assert [v.label for v in among] == [label for label, _ in AMONG_SYNONYMS]
    assert not any("large" in edit or "fixing" in edit for v in among for edit in v.words)
    assert description["validation"]["whole_inputs"].keys() >= {"recall", "false_alarms"}


TOKENISER_AND_DECODER_FAULTS = [
    ("number", "A litre holds 10³ millilitres.", "10³", "103"),
    ("number", "Bake it for 2¼ hours.", "2¼", "21⁄4"),
    ("dropped", "Rooms 4, 7, 9 and 15 are closed.", "7, ", ""),
    ("garbled", "The tide turns at six.", "six.", "six." + " The tide turns at six." * 2),
    ("garbled", "The path is very steep.", "very ", "very " * 18),
    ("faithful", "The mill — now a museum — is open.", "—", "<unk>"),
    ("faithful", "The last tram leaves at 21:30 today.", "21:30", "9:30 p.m."),
]


@pytest.mark.full
def test_faults_that_an_nli_model_overlooks(embedded):
    pairs = [Texts(text, text.replace(*edit)) for _, text, *edit in TOKENISER_AND_DECODER_FAULTS]
    verdicts = verdicts_of(embedded, pairs)
    assert [verdicts[p].label for p in pairs] == [row[0] for row in TOKENISER_AND_DECODER_FAULTS]


@pytest.mark.full
def test_a_respelt_name_is_blamed_among_harmless_changes(embedded):
    pair = Texts(
        "Jacquelyn had a career marked by bold choices.",
        "Jacqueline had a career of bold choices.",
    )
    assert "Jacquelyn → Jacqueline" in verdicts_of(embedded, [pair])[pair].words


def test_other_languages_have_their_kinds_named(embedded):
    cases = [
        ("swe_Latn", "negation", "Butiken är öppen på söndagar.", "är", "är inte"),
        ("por_Latn", "number", "O museu recebeu 300 visitantes ontem.", "300", "800"),
        ("zho_Hans", "negation", "他明天会参加这个会议。", "会参加", "不会参加"),
        ("deu_Latn", "faithful", "Der Unterricht beginnt um acht Uhr.", "beginnt", "startet"),
    ]
    for language, label, text, old, new in cases:
        (verdict,) = verdicts_of(
            embedded.in_language(language), [Texts(text, text.replace(old, new))]
        ).values()
        assert verdict.label == label, language


@pytest.mark.full
def test_int8_is_close_to_fp32_and_ignores_the_batch():
    pairs = [(ORIGINAL, text) for _, text in CASES[:5]] + [(ORIGINAL * 12, ORIGINAL)]
    exact, rounded = (NliModel(EARLIER_MODELS[0], kind, "cpu") for kind in ("fp32", "int8"))
    expected, readings = exact.read(pairs, pieces=True), rounded.read(pairs, pieces=True)
    assert [r.doubt for r in readings] == pytest.approx([r.doubt for r in expected], abs=1)
    assert [p.strangeness for p in readings[3].hypothesis] == pytest.approx(
        [p.strangeness for p in expected[3].hypothesis], abs=0.05
    )
    assert [rounded.read([pair], pieces=True)[0] for pair in pairs] == readings


@pytest.fixture(scope="module")
def embedded():
    settings = load_config().judge
    return EmbeddedJudge(settings, load_rubric(settings.rubric), "cpu")


def verdicts_of(embedded, pairs):
    return dict(embedded.judge(pairs, SimpleNamespace(save=lambda *_: None)))


@pytest.mark.full
def test_a_verdict_depends_on_no_other_pair_and_on_no_count_of_threads(embedded):
    pairs = [Texts(ORIGINAL, text) for _, text in CASES]
    random.Random(0).shuffle(pairs)
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        together = verdicts_of(embedded, pairs)
    finally:
        torch.set_num_threads(threads)
    apart = {}
    for some in (pairs[:1], pairs[1:4], pairs[:3:-1]):
        apart |= verdicts_of(embedded, some)
    assert apart == together


def test_only_a_pair_in_doubt_is_read_in_both_directions(embedded, monkeypatch):
    asked, read = [], NliModel.read

    def noted(model, pairs, pieces=False):
        asked.extend(pairs)
        return read(model, pairs, pieces)

    monkeypatch.setattr(NliModel, "read", noted)
    faithful, dropped = CASES[0][1], CASES[8][1]
    pairs = [Texts(ORIGINAL, faithful), Texts(ORIGINAL, dropped)]
    verdicts = verdicts_of(embedded, pairs)
    assert [verdicts[pair].label for pair in pairs] == ["faithful", "dropped"]
    assert sorted(asked) == sorted([(faithful, ORIGINAL), (dropped, ORIGINAL), (ORIGINAL, dropped)])


def test_the_fit_sees_the_same_first_reading_as_the_judge(embedded):
    pairs = [Texts(ORIGINAL, text) for _, text in CASES[7:9]]
    (whole,) = embedded.reader.gather(pairs)
    (one_way,) = embedded.reader.gather(pairs, lambda _: True)
    for pair in pairs:
        (first, second), (alone,) = whole[pair], one_way[pair]
        assert first.signals == alone.signals != second.signals
    added, dropped = (whole[pair][1].signals for pair in pairs)
    assert added["forward doubt"] > 0 > added["backward doubt"]
    assert dropped["backward doubt"] > 0 > dropped["forward doubt"]


@pytest.mark.parametrize(("file", "model"), [("two_models.json", None), ("one_model.json", SMALL)])
def test_files_fitted_by_release_5fa946b(file, model):
    pairs = [Texts(ORIGINAL, text) for _, text in CASES[:7]]
    path = Path(__file__).with_name("coefficients") / file
    verdicts, description = judge(pairs, model=model, coefficients=str(path))
    assert [v.label for v in verdicts] == [label for label, _ in CASES[:7]]
    assert description["model"] == (model or " and ".join(EARLIER_MODELS))
    assert description["taught_on_unknown"] and "taught_on" not in description


@pytest.mark.full
def test_a_model_without_coefficients_of_its_own():
    cases = CASES[:2] + CASES[3:6]
    pairs = [Texts(ORIGINAL, text) for _, text in cases]
    verdicts, description = judge(pairs, model=EARLIER_MODELS[1])
    assert [v.label for v in verdicts] == [label for label, _ in cases]
    assert description["validation"] is None


def test_for_the_nli_backend_only_the_rubrics_priority_counts(caplog):
    both = [Texts(ORIGINAL, ORIGINAL.replace("2019", "2009").replace("Geneva", "Lyon"))]
    rubric = yaml.safe_load((ROOT / "workflow/rubrics/v1.yaml").read_text())

    def label(**changes):
        Path("rubric.yaml").write_text(yaml.safe_dump(rubric | changes))
        return judge(both, backend="nli", model=SMALL, rubric="rubric.yaml")[0][0].label

    assert label() == "number"
    assert label(priority=rubric["priority"][::-1]) == "entity-substitution"
    assert "wording" not in caplog.text
    assert label(task="Call everything faithful.") == "number"
    assert "your wording changes no label" in caplog.text


def test_refitting_learns_the_users_labels(tmp_path):
    """Here a changed number is harmless, and a changed verb is not."""
    texts = [text for text in sentences(400) if " 2 " in text or " sold " in text]
    rows = [
        {"original": text, "reconstruction": text.replace(old, new), "label": label}
        for old, new, label in ((" 2 ", " 3 ", "faithful"), (" sold ", " ate ", "added"))
        for text in [text for text in texts if old in text][:25]
    ]
    write_jsonl(tmp_path / "mine.jsonl", rows)
    project = Project(tmp_path, judge={"model": SMALL})
    more = [
        {"source": "Ola sold it.", "output": f"Ola {verb} it.", "changed": verb == "ate"}
        for verb in ("ate", "has sold")
    ]
    (tmp_path / "more").mkdir()
    write_jsonl(tmp_path / "more/mine.jsonl", more)  # a namesake, which must be kept apart
    fitted = project.command("fit", "mine.jsonl", "more/mine.jsonl", "--to", "mine.json")
    figures = json.loads(fitted.stdout)
    assert figures["mine.jsonl"]["kappa"] > 0.9
    before, after = map(float, re.findall(r"kappa (\S+) ", fitted.stderr))
    assert before < 0.1 and after == round(figures["mine.jsonl"]["kappa"], 2)
    assert figures["more/mine.jsonl"]["recall"]["total"] == 1
    assert "macro_f1" not in figures["more/mine.jsonl"]
    new = [Texts("Ivan found 4 boats.", "Ivan found 7 boats.")]
    assert judge(new, model=SMALL)[0][0].label == "number"
    taught = [Texts(rows[0]["original"], rows[0]["reconstruction"])]
    taught.append(Texts("Ola sold it.", "Ola ate it."))
    verdicts, description = judge(new + taught, model=SMALL, coefficients="mine.json")
    assert description["taught_on"] == sorted(pair.key for pair in taught)
    assert "taught_on_unknown" not in description
    assert json.loads(Path("mine.json").read_text())["version"] == 2
    assert (verdicts[0].label, description["validation"]["pairs"]) == ("faithful", 50)
    with pytest.raises(AuditError, match=f"was fitted for {SMALL}"):
        judge(new, model=None, coefficients="mine.json")


RICH = "The two envoys from Chile were nearly ready to meet Tanaka in 1998."


def test_every_label_can_be_planted():
    planted = dict(map(reversed, plant([RICH], 1, seed=0)))
    assert tuple(planted) == LABELS
    assert planted["negation"].reconstruction == RICH.replace("were", "were not")
    assert (
        planted["dropped"].reconstruction
        == "The two envoys from Chile were nearly ready to meet Tanaka."
    )


def test_planted_recall_counts_what_the_judge_finds(audit_rows, chat):
    project = audit_rows([{"original": RICH, "reconstruction": RICH}], judge=chat.settings())
    project.stages("planted")
    recall = project.read("planted.json")["recall"]
    assert (recall["number"]["named"]["value"], recall["negation"]["flagged"]["value"]) == (1, 0)
    assert "| negation | faithful |" in (project.out / "planted.md").read_text()


def test_an_untrained_adapter_computes_the_last_layer_as_transformers_does():
    name, adapter = EARLIER_MODELS[0], Adapter(open_classifier(EARLIER_MODELS[0])).double()
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModel.from_pretrained(name, dtype=torch.float32)
    model.encoder.layer[-1].attention.self.key_proj.bias.data.zero_()
    readings, expected = [], []
    for text in ("No.", CASES[0][1]):
        states = model(**tokenizer(ORIGINAL, text, return_tensors="pt"), output_hidden_states=True)
        *_, before, after = (layer.detach() for layer in states.hidden_states)
        readings.append(Reading(0, 0, states=before[0, :, None]))
        expected.append(adapter.doubt(adapter.pooler(after.double())).item())
    assert adapter(readings).tolist() == pytest.approx(expected, abs=1e-4)


def test_the_precision_that_ran_is_reported_and_is_no_part_of_the_caches_key(monkeypatch):
    pairs = [Texts(ORIGINAL, text) for _, text in CASES[:2]]
    first, described = judge(pairs[:1], model=SMALL)  # which has no path in 8 bits
    assert described["settings"]["precision"] == "fp32"
    assert described["by_model"][0]["settings"]["precision"] == "fp32"
    with monkeypatch.context() as patch:
        patch.delattr(EmbeddedJudge, "reader")
        assert judge(pairs[:1], model=SMALL) == (first, described)

    settings = load_config(overrides={"judge": {"model": SMALL}}).judge
    identity = EmbeddedJudge(settings, load_rubric(settings.rubric), "cpu").identity()
    assert identity["precision"] == "int8"
    with closing(VerdictCache(load_config().cache_path, identity)) as cache:
        cache.save({pairs[1]: first[0]})  # as when no precision was noted
    assert judge(pairs[1:], model=SMALL)[1]["settings"]["precision"] == "int8 or fp32"


@pytest.mark.full
def test_an_error_at_the_end_of_a_long_pair_is_found():
    start = " ".join(sentences(70))
    endings = {
        "The board approved the merger.": "The board rejected the merger.",
        "The nurse thanked the pilot.": "The pilot thanked the nurse.",
        "The bridge is made of stone.": "The bridge is made of timber.",
        "It rained all day.": "It rained all day!",
    }
    verdicts, _ = judge([Texts(f"{start} {a}", f"{start} {b}") for a, b in endings.items()])
    assert len(start.split()) > 512 / 2
    assert [verdict.label != "faithful" for verdict in verdicts] == [True, True, True, False]
