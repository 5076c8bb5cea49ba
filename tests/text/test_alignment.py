"""The word alignment."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roundtrip_audit.text.alignment import EXACT, Alignment
from roundtrip_audit.text.words import words


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("\u22123.5, (-2) and minus seven", ["-3.5", "-2", "and", "-7"]),
        ("COVID-19 in 2020\u20132021", ["covid", "19", "in", "2020", "2021"]),
        ("2¼, 2 1/4, ⅛", ["2.25", "2.25", "0.125"]),
        ("9/11 and 3/4/2020", ["9", "11", "and", "3", "4", "2020"]),
        ("£3m for 3m", ["pound", "3000000", "for", "3", "meter"]),
        ("10⁻³, 2^8 and 10^{2}", ["0.001", "256", "and", "100"]),
        ("340 000 or 3 8 140", ["340000", "or", "3", "8", "140"]),
        ("21:30, 09:05, 6:00 or six p.m.", ["9:30 pm", "9:05 am", "6", "or", "6 pm"]),
        ("a <unk> b <<unk>> c [UNK] d ⁇", ["a", "b", "c", "d"]),
    ],
)
def test_values(text, keys):
    assert [word.key for word in words(text)] == keys


@pytest.mark.parametrize(
    ("original", "reconstruction"),
    [
        ("In the 1980s.", "In the 80s."),
        ("Run 5 km.", "Run 5000 m."),
        ("Ages 4 or 9.", "Ages 9 or 4."),
    ],
)
def test_another_way_to_say_an_amount_is_no_exchange(original, reconstruction):
    assert not Alignment(original, reconstruction).exchanged(*EXACT)


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("3 kg", "3,000 grams", True),
        ("90 minutes", "1.5 hours", True),
        ("18 months", "1.5 years", True),
        ("2 lakh", "200,000", True),
        ("3 kg", "300 grams", False),
        ("3 km", "3,000 grams", False),
        ("30 days", "1 month", False),
    ],
)
def test_an_equal_amount_in_another_unit_loses_nothing(old, new, is_same):
    pair = Alignment(f"It took {old} in all.", f"It took {new} in all.")
    assert (not pair.lost and not pair.gained) == is_same


@pytest.mark.parametrize(
    ("original", "reconstruction", "edits"),
    [
        ("It can't cost $3 million.", "It cannot cost three million dollars.", []),
        ("The U.K. changed its by-laws.", "The United Kingdom changes bylaws.", []),
        ("Zoë’s 1,200 sheep", "Zoe's 1200 sheep", []),
        ("The USSF met.", "The USFS met.", ["USSF → USFS"]),
        ("It fell to -5 in 1990-1995.", "It fell to 5 in 1990 - 1995.", ["-5 → 5"]),
        ("It took 1.5 hours.", "It took 15 hours.", ["1.5 → 15"]),
        ("It fell to \u22125.", "It fell to 5.", ["\u22125 → 5"]),
        ("It fell to \u20135.", "It fell to minus five.", []),
        ("They lost -$40.", "They lost $40.", ["-$40 → 40"]),
        ("Wait 3 \u20135 days.", "Wait 3 to 5 days.", []),
        ("Add ½ cup.", "Add ¾ cup.", ["½ → ¾"]),
        ("Add 1½ cups and ¾ more.", "Add 1 1/2 cups and three quarters more.", []),
        ("Add ½ of it.", "Add half of it.", []),
        ("Keep p > .05.", "Keep p < 0.05.", ["> → <"]),
        ("Keep x >= 2.", "Keep x ≥ 2.", []),
        ("It cost ¥500.", "It cost ₹500.", ["¥ → ₹"]),
        ("It cost ₹500 or $2bn.", "It cost 500 rupees or 2 billion dollars.", []),
        ("It draws 5 mW.", "It draws 5 MW.", ["mW → MW"]),
        ("Go 5km at 20 °C.", "Go five kilometres at 20 degrees Celsius.", []),
        ("It is 20 °C.", "It is 20 °F.", ["C → F"]),
        ("It covers 4 m².", "It covers 4 m³.", ["² → ³"]),
        ("Up 3% by 4 p.m.", "Up 3 per cent by 4pm.", []),
        ("Then she left.", "Then he left.", ["she → he"]),
        ("Bring her coat.", "Bring the coat.", []),
        ("She hired him.", "He was hired by her.", []),
        ("She is able.", "She is not able.", ["∅ → not"]),
    ],
)
def test_the_alignment(original, reconstruction, edits):
    alignment = Alignment(original, reconstruction)
    assert alignment.edits(alignment.lost + alignment.gained) == edits


WORDS = "one two million 3 -4.5 1,000 's n't can U.S. . , $ % Anna the ٣ ² é second hundred".split()
WORDS += "½ 1/2 minus - km thirds ⁻ > she bn 21:30 p.m. 10⁶ 2^-3 <unk> 000 三".split()


AROUND = st.lists(st.sampled_from(WORDS)).map(" ".join) | st.text()


@given(AROUND, AROUND)
def test_a_replaced_name_is_found_in_any_text(before, after):
    alignment = Alignment(f"{before}; so Marchetti; {after}", f"{before}; so Dubois; {after}")
    assert alignment.edits(alignment.lost + alignment.gained) == ["Marchetti → Dubois"]


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("10⁴ seeds", "104 seeds", "number"),
        ("held 3⁵ seeds", "contained 35 grains", "number"),
        ("4 × 10⁻⁷ g", "4 × 10\u22127 g", "number"),
        ("2¾ miles", "23\u20444 miles", "number"),
        ("4\u20136 days", "46 days", "number"),
        ("4\u20136 days", "4 ⁇ 6 days", "number"),
        ("4\u20136 days", "4<unk>6 days", "number"),
        ("\u22128 °C", "<unk>8 °C", "number"),
        ("7,210,455 t", "7,210,45 t", "number"),
        ("7:45 a.m.", "19:45", "number"),
        ("7:45", "19:45", "number"),
        ("7 a.m.", "7 p.m.", "number"),
        ("52 000", "25,000", "number"),
        ("60 zlotys", "€60", "unit"),
        ("£2 million", "2 million Swiss francs", "unit"),
        ("10⁴ seeds", "10^4 seeds", None),
        ("10⁴ seeds", "10,000 seeds", None),
        ("10⁴", "10 to the power of 4", None),
        ("2¾ miles", "2 3/4 miles", None),
        ("¾ of 9 m³ of H₂O", "3\u20444 of 9 m3 of H2O", None),
        ("19:45", "7.45pm", None),
        ("19:45", "19.45", None),
        ("19.00", "19:00", None),
        ("00:10", "12:10 a.m.", None),
        ("7 p.m.", "19:00", None),
        ("7 to 9 p.m.", "7 p.m. to 9 p.m.", None),
        ("10:15 a.m.", "10:15", None),
        ("52\u202f000", "52,000", None),
        ("123 456 789", "123,456,789", None),
        ("7 120 450", "7, 120, 450", None),
        ("60 kronor", "60 SEK", None),
        ("60 US dollars", "$60", None),
    ],
)
def test_which_amounts_changed(old, new, kind):
    alignment = Alignment(f"We noted {old} there.", f"We noted {new} there.")
    assert [each for each in EXACT if alignment.exchanged(each)] == ([kind] if kind else [])
    assert not alignment.certain


LONG = "The clerk of the court read the names of the jurors to the judge and then to the room. "


@pytest.mark.parametrize(
    ("original", "reconstruction", "labels"),
    [
        ("Snow fell.", " ⁇ ", ["garbled"]),
        ("Snow fell.", "Snow fell. Snow fell.", ["garbled"]),
        (LONG, LONG * 2, ["garbled"]),
        ("It is big.", "It is large. It is large.", ["garbled"]),
        (LONG * 2, LONG * 4, ["garbled"]),
        ("It is so far.", "It is so so so so so so far.", ["garbled"]),
        ("下雪了。", "下雪了。下雪了。下雪了。", ["garbled"]),
        ("It is so far.", "It is so, so far.", []),
        ("Go, go, go, go, go, he said.", "He said: run, run, run, run, run.", []),
        (LONG * 2, LONG * 2, []),
        ("…", "...", []),
        ("Ana paid Bo, and Cy hit Di.", "Di Ana and hit Bo Cy paid.", []),
        ("Take gates 4, 7 and 9.", "Take gates 4 and 7.", ["dropped"]),
        ("It drew 5 11 26 30.", "It drew 5 26 30.", ["dropped"]),
        ("Rooms 101 205 310 412 shut.", "Rooms 101 310 412 shut.", ["dropped"]),
        ("Pay $5, $8 or $12.", "Pay $5 or $12.", ["dropped"]),
        ("Take gates 4, 7 and 9.", "Take gates 9, 4 and 7.", []),
        ("Take gates 4, 5, 6 and 7.", "Take gates 4 to 7.", []),
        ("Take gates 4, 7 and 9.", "Take gates 4, 8 and 9.", []),
        ("Mail tickets@example.com now.", "Mail ticket@example.com now.", ["entity-substitution"]),
        ("See www.example.com/cars.", "See www.example.com/autos.", ["entity-substitution"]),
        ("Read https://example.com/a-b first.", "First read https://Example.com/a-b.", []),
        ("Read https://example.com/a-b.", "Read https://example. com/a-b.", []),
    ],
)
def test_what_the_words_prove(original, reconstruction, labels):
    assert list(Alignment(original, reconstruction).certain) == labels


@pytest.mark.parametrize(
    ("language", "text", "keys"),
    [
        ("deu_Latn", "Was will die 3,5 am 4.3.2020", "was will die 3.5 am 4 3 2020"),
        ("fra_Latn", "1.000, 1 000, 0,125 ou 1.200,5", "1000 1000 0.125 ou 1200.5"),
        ("hin_Deva", "किताबें १,२०,०००", "किताबें 120000"),
        ("arb_Arab", "كَتَبَ ٣٫٥", "كَتَبَ 3.5"),
        ("zho_Hans", "iPad在-5度", "ipad 在 -5 度"),
        ("tha_Thai", "มีแมว", "มี แ ม ว"),
        ("eng_Latn", "Visit 北京", "visit 北 京"),
    ],
)
def test_other_languages(language, text, keys):
    assert [word.key for word in words(text, language)] == keys.split()


def test_a_german_noun_is_no_name():
    found = words("Der Hund von Okonkwo", "deu_Latn")
    assert [word.text for word in found if word.kind == "name"] == ["Okonkwo"]
    assert found[0].frequency > 7


@given(AROUND, AROUND, st.sampled_from(["eng_Latn", "deu_Latn", "jpn_Jpan", "zul_Latn"]))
def test_any_text_can_be_read_in_any_language(original, reconstruction, language):
    alignment = Alignment(original, reconstruction, language)
    assert set(alignment.exchanged(*EXACT)) <= {*alignment.removed, *alignment.inserted}
    assert all(0 <= word.frequency < 9 for word in alignment.source)
    assert not Alignment(original, original, language).certain
