"""Gates on texts that are not in English."""

import pandas as pd
import pytest

from roundtrip_audit import audit, check

GERMAN = "Das Auto steht seit drei Tagen vor dem Haus, weil es kaputt ist."
ENGLISH = "The car has stood outside the house for three days, since it is broken."
SMALL = "cross-encoder/nli-MiniLM2-L6-H768"


def edited(text, *edits):
    outputs = [text.replace(*edit.split(">")) for edit in edits]
    return pd.DataFrame({"original": text, "reconstruction": outputs})


@pytest.mark.parametrize(
    ("text", "harmless", "wrong"),
    [
        (
            GERMAN,
            ["Das Auto>Der Wagen", "Auto>Kraftmobil", "drei>3"],
            ["kaputt>nicht kaputt", "drei>vier"],
        ),
        (
            "La voiture est garée depuis trois jours.",
            ["voiture>bagnole"],
            ["est>n'est pas", "trois>six"],
        ),
        (
            "Машина стоит возле нашего дома уже три дня, потому что сломалась.",
            ["Машина>Тачка"],
            ["стоит>не стоит", "три>два"],
        ),
        ("Auto stojí před domem už tři dny.", ["Auto>Vůz"], ["stojí>nestojí", "tři>čtyři"]),
        ("这辆汽车已经在门口停了三天。", ["汽车>轿车"], ["已经>没有", "三>四"]),
    ],
)
def test_a_negation_or_number_scores_above_a_synonym(text, harmless, wrong):
    scores = check(edited(text, *harmless, *wrong), "words").score
    assert scores[: len(harmless)].max() < scores[len(harmless) :].min()


def test_words_gives_no_score_in_a_language_that_it_lacks():
    table = check(edited("Gari liko nje.", "liko>haliko"), "words", language="swh_Latn")
    assert table.score.isna().all()
    assert table.reason[0] == "the words gate doesn't know Swahili"


def test_a_default_model_scores_only_the_english_rows(caplog):
    rows = pd.concat([edited(GERMAN, "drei>vier"), edited(ENGLISH, "three>four")])
    table = check(rows, "similarity")
    assert list(table.score.isna()) == [True, False]
    assert "knows only English; for German" in table.reason.iloc[0]
    assert "No score for 1 of 2 texts" in caplog.text
    assert check(rows, "entailment", detectors={"nli_model": SMALL}).score.notna().all()


def test_an_answer_is_read_in_the_language_of_its_context():
    row = {"question": "Wie lange steht es dort?", "context": GERMAN, "answer": "Vier Tage"}
    assert check(pd.DataFrame([row]), "similarity").score.isna().all()


def test_a_study_ranks_only_the_gates_that_can_read_it():
    edits = {"drei>vier": "number", "Auto>Fahrzeug": "faithful"}
    rows = pd.concat(
        edited(f"{GERMAN} ({n})", *edits).assign(label=edits.values()) for n in range(20)
    )
    with pytest.warns(UserWarning, match="knows only English"):
        study = audit(rows, judge={"backend": "given"}, gates=["words", "similarity"])
    auroc = study.tables["scores"].set_index("score").auroc.dropna()
    assert auroc["words"] == 1
    assert "similarity" not in auroc
