"""A corpus outside English, and the documents of any corpus."""

from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit import audit
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.corpus.filters import broken_rule
from roundtrip_audit.corpus.sampling import draw_corpus
from roundtrip_audit.corpus.splitting import split_sentences
from roundtrip_audit.errors import AuditError
from roundtrip_audit.store.artifacts import read_pairs_artifact
from support.project import ROOT
from support.servers import serve

GERMAN = [f"Die Fähre verlässt den Hafen heute um {hour} Uhr." for hour in range(6)]
ENGLISH = [f"The ferry leaves the harbour at {hour} today." for hour in range(6)]
QUICK = {
    "codec": f"{ROOT}/examples/my_codec.py:Codec",
    "judge": f"{ROOT}/examples/my_judge.py:by_rules",
    "second_judge": None,
}


def draw(*sources, language="eng_Latn"):
    corpus = {"sources": sources, "bins": [[1, 99]], "per_bin": 6}
    settings = load_config(overrides={"corpus": corpus}).corpus
    return draw_corpus(settings, language, 0, lambda texts: [len(t.split()) for t in texts])[0]


def documents(*sources):
    found = {sentence.text: sentence.document for sentence in draw(*sources)}
    return [found[text] for text in ENGLISH]


@pytest.mark.parametrize(
    ("language", "text"),
    [
        (
            "deu_Latn",
            "Der Turm wurde im 19. Jahrhundert gebaut. |Er fiel im Jahr 1944. |Nun ist er neu.",
        ),
        ("ces_Latn", "Věž sv. Jakuba je z 15. století. |Karel IV. ji viděl. |Stojí tam dodnes."),
        ("nob_Latn", "Vi feirer 17. mai med ca. 300 gjester. |De bor bl.a. Oslo rundt."),
        ("tur_Latn", "Okul 2. Dünya Savaşı sırasında kapandı. |Sonra 20. yüzyılda yine açıldı."),
        ("hrv_Latn", "Most je srušen 1993. godine u ratu. |Danas opet stoji."),
        ("ell_Grek", "Πού είναι το σπίτι; |Τι είναι το DNA\u037e |Το σπίτι είναι εδώ."),
        ("khm_Khmr", "ខ្ញុំទិញត្រី សាច់ ។ល។ នៅផ្សារ។ |គាត់នៅផ្ទះ។|យើងទៅសាលា៕"),
        ("mya_Mymr", "သူ၏ အိမ်သည် ကြီးသည်။ |သူ စာဖတ်သည်။"),
        ("kat_Geor", "მატარებელი დღეს ჩამოვიდა. |ჩვენ სახლში ვართ."),
    ],
)
def test_whole_sentences(language, text):
    found = list(split_sentences(text.replace("|", ""), language))
    expected = [part.strip() for part in text.split("|")]
    assert [len(sentence) for sentence in found] == list(map(len, expected))
    assert not any(map(broken_rule, found))


@pytest.mark.parametrize("language", ["tha_Thai", "bod_Tibt"])
def test_a_language_without_sentence_ends_needs_texts(language):
    with pytest.raises(AuditError, match="one sentence a line in `texts`"):
        draw("sotu", language=language)


def test_a_corpus_in_another_language_stops():
    Path("de.txt").write_text(" ".join(GERMAN))
    Path("en.txt").write_text(" ".join(ENGLISH))
    with pytest.raises(AuditError, match=r"de\.txt is not in English.* `language: deu_Latn`"):
        draw("en.txt", "de.txt")
    for language in ("deu_Latn", "wol_Latn"):
        with pytest.raises(AuditError, match="are in English"):
            draw("en.txt", language=language)
    assert len(draw("de.txt", language="deu_Latn")) == 6


def test_texts_in_another_language_stop_before_sonar_is_fetched():
    asked = []
    with (
        serve(lambda handler, _: asked.append(handler.path)) as url,
        pytest.raises(AuditError, match="6 of the 6 sentences that we checked are in German"),
    ):
        audit(texts=GERMAN, **QUICK | {"codec": "sonar"}, sonar={"download_url": url})
    assert asked == []


def test_a_codec_that_is_told_no_language_takes_any_texts():
    pairs = audit(texts=[GERMAN[0], ENGLISH[0]], **QUICK).pairs
    assert list(pairs.language[:2]) == ["deu_Latn", "eng_Latn"]


def test_a_tables_documents():
    pd.DataFrame({"text": ENGLISH, "document": list("aabbcc")}).to_csv("named.csv")
    assert documents("named.csv") == [f"named.csv: {name}" for name in "aabbcc"]
    pd.DataFrame({"text": [" ".join(ENGLISH[:4]), " ".join(ENGLISH[4:])]}).to_csv("long.csv")
    assert documents("long.csv") == ["row 1"] * 4 + ["row 2"] * 2


@pytest.mark.parametrize("name", ["one.txt", "one.csv"])
def test_one_file_of_sentences_has_no_documents(name):
    Path(name).write_text("\n".join(["text", *ENGLISH]).removeprefix("text\n" * ("txt" in name)))
    assert documents(name) == [None] * 6


def test_pairs_name_their_file_as_the_user_typed_it(tmp_path, monkeypatch):
    for name, texts in {"a/x.txt": ENGLISH[:3], "b/x.txt": ENGLISH[3:]}.items():
        (file := tmp_path / "books" / name).parent.mkdir(parents=True)
        file.write_text(" ".join(texts))
    monkeypatch.setenv("HOME", str(tmp_path))
    audit(corpus={"sources": "~/books", "bins": [[1, 99]], "per_bin": 6}, **QUICK)
    found = {p.original: p.document for p in read_pairs_artifact(load_config().layout.pairs)}
    assert [found[text] for text in ENGLISH] == ["~/books: a/x.txt"] * 3 + ["~/books: b/x.txt"] * 3


def test_the_built_in_texts_name_a_speech():
    assert {sentence.document[:7] for sentence in draw("sotu")} <= {"sotu: 1", "sotu: 2"}
