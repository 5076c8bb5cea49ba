import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roundtrip_audit.text.diff import right_to_left, visible, word_diff

MARKS = {"same": "{}", "removed": "[{}]", "added": "<{}>"}
TEXTS = st.text("ab 1.,'\n\u00a0\u0301\u200d三本ที่بت😀", max_size=14)


@pytest.mark.parametrize(
    ("original", "reconstruction", "marked"),
    [
        ("He left Oslo.", "He left Bergen.", "He left [Oslo]<Bergen>."),
        ("The old road, he said", "The road he said", "The [old ]road[,] he said"),
        ("a red old boat sank", "a big new ship sank", "a [red old boat]<big new ship> sank"),
        ("I don't owe 1,000.50.", "I do owe 1,000.75.", "I [don't]<do> owe [1,000.50]<1,000.75>."),
        ("他有三本书。", "他有四本书。", "他有[三]<四>本书。"),
        ("iPhone是2007年的", "iPad是2010年的", "[iPhone]<iPad>是[2007]<2010>年的"),
        ("ฉันมีแมว", "ฉันมาแมว", "ฉัน[มี]<มา>แมว"),
        ("वह किताब है", "वह कुत्ता है", "वह [किताब]<कुत्ता> है"),
        ("ذهب أحمد، ثم عاد.", "ذهب علي، ثم عاد.", "ذهب [أحمد]<علي>، ثم عاد."),
        ("a b\nc", "a  b c", "a < >b[\\n]< >c"),
        ("the U.N. met", "the U.S. met", "the [U.N]<U.S>. met"),
        ("gone", "", "[gone]"),
    ],
)
def test_what_is_marked(original, reconstruction, marked):
    parts = word_diff(original, reconstruction)
    assert "".join(MARKS[change].format(text) for change, text in parts) == marked


@settings(max_examples=300)
@given(TEXTS, TEXTS)
def test_both_texts_can_be_rebuilt(original, reconstruction):
    parts = word_diff(original, reconstruction)
    for whole, other in ((original, "added"), (reconstruction, "removed")):
        assert "".join(text for change, text in parts if change != other) == visible(whole)


def test_most_words_set_the_direction():
    texts = ["12 «كتاب» a", "שלום", "Windows نظام جيد", "كتاب means book", "三", "12", ""]
    assert [right_to_left(text) for text in texts] == [True] * 3 + [False] * 4
