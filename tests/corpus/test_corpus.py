import textwrap

import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.corpus.filters import broken_rule
from roundtrip_audit.corpus.sampling import draw_corpus
from roundtrip_audit.corpus.sources import unwrap
from roundtrip_audit.corpus.splitting import split_sentences
from roundtrip_audit.errors import AuditError


def draw(seed=0, **corpus):
    settings = load_config(overrides={"corpus": corpus}).corpus
    return draw_corpus(settings, "eng_Latn", seed, lambda texts: [len(t.split()) for t in texts])


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ('She said, "It costs $3.50."', None),
        ("¿Dónde está la estación?", None),
        ("今天的会议在北京举行。", None),
        ("NASA 的探测器已经抵达火星。", None),
        ("भारत की राजधानी नई दिल्ली है।", None),
        ("هل وصل القطار إلى القاهرة؟", None),
        ("Поезд прибыл в Москву.", None),
        ("მატარებელი თბილისში ჩამოვიდა.", None),
        ("วันนี้อากาศดีมากที่กรุงเทพ", None),
        ("오늘 회의는 서울에서 열린다.", None),
        ("Results and Discussion", "no sentence end"),
        ("This is **very** bold.", "markup"),
        ("- The first of the items.", "markup"),
        ("and then it was over.", "starts midway"),
        ("The story went on and...", "truncated"),
        ("Thank you.", "under three words"),
        ("READ THIS NOTICE FIRST.", "all capitals"),
        ('He said "come in and sit.', "unbalanced quotes or brackets"),
        ("12 34 56 78 ab.", "mostly symbols"),
        ("The caf\ufffd was shut.", "broken characters"),
    ],
)
def test_the_filter(text, rule):
    assert broken_rule(text) == rule


def test_splitting():
    text = "Dr. Li paid $3.50 in St. Louis. Was it  worth it? Yes."
    expected = ["Dr. Li paid $3.50 in St. Louis.", "Was it worth it?", "Yes."]
    assert list(split_sentences(text, "eng_Latn")) == expected
    assert list(split_sentences("今天下雨。明天放晴。", "zho_Hans")) == ["今天下雨。", "明天放晴。"]


def test_wrapped_prose_is_joined_and_lines_are_not():
    prose = (
        "The delegation that had left early on the previous day reached Washington at night. " * 4
    )
    joined = unwrap("# Title\n" + textwrap.fill(prose, 64))
    assert list(filter(None, joined)) == ["# Title", prose.strip()]
    lines = ["a lower-case line of chat with no full stop at all"] * 5
    assert unwrap("\n".join(lines)) == lines


def test_every_sentence_is_accounted_for(tmp_path):
    lines = ["A heading", "One two three.", "One two three.", "Red green blue.", "A b c d e f g."]
    (tmp_path / "text.txt").write_text("\n".join([*lines, "Far too long " * 5 + "now."]))
    sentences, account = draw(sources="text.txt", bins=[[3, 4], [5, 9]], per_bin=1)
    assert [sentence.tokens for sentence in sentences] == [3, 7]
    assert (account["read"], account["duplicates"], account["candidates"]) == (6, 1, 4)
    assert account["rejected"] == {"no sentence end": 1}
    with pytest.raises(AuditError, match=r"3-4 tokens: 2, 5-9 tokens: 1.*no sentence end: 1"):
        draw(sources="text.txt", bins=[[3, 4], [5, 9]], per_bin=2)


def test_folding_keeps_the_raw_text(tmp_path):
    (tmp_path / "text.txt").write_text("She said “no”—twice over.")
    (sentence,), _ = draw(sources="text.txt", bins=[[1, 9]], per_bin=1, fold_punctuation=True)
    assert (sentence.text, sentence.raw) == (
        'She said "no" - twice over.',
        "She said “no”—twice over.",
    )


def test_the_default_sources_fill_the_default_study():
    sentences, _ = draw()
    assert len({sentence.text for sentence in sentences}) == 1500
    assert {sentence.source for sentence in sentences} == {"sotu", "factbook"}
    assert sentences != draw(seed=1)[0]
