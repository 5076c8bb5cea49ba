"""Negations and spelt numbers outside English, by the first three letters of SONAR's codes."""

import re
from collections import Counter
from collections.abc import Iterable

from text_to_num import alpha2digit

from roundtrip_audit.text.words import Word

# Each pattern matches a whole word in lower case. In Chinese and Japanese a character is a word.
NEGATIONS = {
    "arb": "[وف]?(لا|لم|لن|ليس|ليست|غير|بدون|دون)",
    "ces": r"ne(?!bo$|boť$|ž$|j[^sde])\w*|nikd[oy]|nic|nikoliv?|žádn\w+|bez|ani",
    "dan": "ikke|aldrig|ingen|intet|ingenting|uden|hverken",
    "deu": r"nichts?|kein\w*|nie|niemals|niemand\w*|nirgend\w+|ohne|weder",
    "ell": r"δεν?|μην?|όχι|ποτέ|χωρίς|κανέν\w+|καμία|τίποτα|ούτε",
    "fin": r"ei|en|et|emme|ette|eivät|eikä|älä|ilman|koskaan",
    "fra": "pas|non|jamais|rien|aucune?|nulle?|sans|ni",
    "hin": "नहीं|न|मत|बिना",
    "ind": "tidak|tak|bukan|belum|jangan|tanpa",
    "ita": r"non|no|mai|niente|nulla|nessun\w*|senza|né",
    "jpn": "な|せ|ず|無|不|非|未",
    "nld": "niets?|geen|nooit|niemand|nergens|zonder|noch",
    "nob": "ikke|aldri|ingen|intet|ingenting|uten|h?verken",
    "pol": r"nie|nigdy|nikt|nic|żad[en]\w+|bez|ani",
    "por": "não|nunca|jamais|nada|ninguém|nenhuma?|sem|nem",
    "rus": r"не|нет|ни|нельзя|никогда|никто|нич(то|его)|никак\w*|без",
    "spa": r"no|nunca|jamás|nada|nadie|ning[uú]n\w*|sin|ni|tampoco",
    "swe": "inte|ej|aldrig|inge[nt]|inga|ingenting|utan|varken",
    "tur": r"(değil|yok|hiç)\w*|asla|\w{2,}m([ae](d[ıi]|z|y[ae]c|m[ıi]ş)|[ıiuü]yor)\w*",
    "ukr": r"не|ні|немає|ніколи|ніхто|нічого|жод[ен]\w+|без",
    "zho": "不|没|沒|无|無|未|非|别|別",
}
# The languages whose numbers text2num reads.
PARSED = dict(
    codes.split(":") for codes in "dan:da deu:de fra:fr ita:it nld:nl por:pt spa:es".split()
)
# For the others, two to ten. One is left out, since it is often an article.
NUMBERS = {
    "arb": "اثن(ان|ين) ثلاثة? أربعة? خمسة? ستة? سبعة? ثماني?ة? تسعة? عشرة?",
    "ces": "dv(a|ě|ou) tř(i|í|ech) čtyři? pěti? šesti? sedmi? osmi? devět|devíti deset|deseti",
    "ell": "δύο τρ(ία|εις) τέσσερ(α|ις) πέντε έξι ε[πφ]τά ο[κχ]τώ εννέα δέκα",
    "fin": "kaksi kolme neljä viisi kuusi seitsemän kahdeksan yhdeksän kymmenen",
    "hin": "दो तीन चार पा[ँं]च छह सात आठ नौ दस",
    "ind": "dua tiga empat lima enam tujuh delapan sembilan sepuluh",
    "jpn": "二 三 四 五 六 七 八 九 十",
    "nob": "to tre fire fem seks sju|syv åtte ni ti",
    "pol": "dw(a|ie|óch) trz(y|ech) czter(y|ech) pięć sześć siedem osiem dziewięć dziesięć",
    "rus": "дв(а|е|ух) тр(и|[её]х) четыр(е|[её]х) пят[ьи] "
    "шест[ьи] сем[ьи] восемь девят[ьи] десят[ьи]",
    "swe": "två tre fyra fem sex sju åtta nio tio",
    "tur": "iki üç dört beş altı yedi sekiz dokuz on",
    "ukr": "дв(а|і|ох) три чотири ять шість сім вісім дев десять",  # an apostrophe splits a word
    "zho": "二|两|兩 三 四 五 六 七 八 九 十",
}


def negations(among: Iterable[Word]) -> int:
    return sum(bool(re.fullmatch(NEGATIONS[w.language[:3]], w.text.lower())) for w in among)


def numbers(among: Iterable[Word]) -> Counter[str]:
    """The values of the numbers, whether they are in digits or spelt."""
    return Counter(filter(None, map(_value, among)))


def _value(word: Word) -> str | None:
    language, text = word.language[:3], word.text.lower()
    if word.kind == "number":
        return word.key
    if language in PARSED:
        digits = alpha2digit(text, PARSED[language], 0)
        return digits if digits[0].isdigit() and digits != "1" else None
    spellings = enumerate(NUMBERS[language].split(), 2)
    return next((str(value) for value, form in spellings if re.fullmatch(form, text)), None)
