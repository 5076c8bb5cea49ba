"""Telling an English answer that declines from one that claims something.

Every clause has to decline or be a courtesy, so a guess beside a hedge is still a claim.
"""

import re

from roundtrip_audit.text.answers import plain_words

_GIVEN = r"(?:provided|given|supplied|retrieved|available|above|attached|relevant)"
_SOURCE = (
    rf"(?:(?:any of |the |this |these |that |your |my |{_GIVEN} )*"
    r"(?:context|passage|text|document|documentation|source|article|excerpt|paragraph|snippet"
    rf"|information|material|search result|knowledge base|data)s?"
    rf"(?: (?:you )?{_GIVEN}| here| I have)*)"
)
_FROM_SOURCE = rf"(?:in|by|from|with|within|using|given|based (?:\w+ly )?on|according to) {_SOURCE}"
_FACTS = (
    r"(?:(?:any|the|an|a|that|this|such|enough|sufficient|specific|relevant|necessary|required"
    r"|requested|further|clear) )*(?:information|info|details?|data|context|answer|mention)"
)
_TELL = r"(?:say|tell|know|answer|determine|find|confirm|verify|identify|specify|comment|locate)"
_STATE = r"(?:say|state|mention|specify|tell|indicate|answer|address|discuss|describe|explain|name)"
_HOLD = r"(?:contain|provide|include|give|offer|have)"
_STATED = r"(?:stated|mentioned|specified|indicated|addressed|discussed)"
_NOT = r"not (?:\w+ly |seem to |appear to )?"
_BE = r"(?:is|are|was|were)"
_IT = rf"(?:(?:it|this|that|(?:the|this|that|your) question|{_FACTS}) )"
_UNABLE = r"(?:I|we) (?:can not|will not|(?:am|are) (?:unable|not able) to)"
_REQUEST = r"(?:it|this|that|(?:the|this|that|your) (?:question|request|query|topic))"
_TOPIC = r"( .*|)"  # what it is that goes unanswered

_REFUSALS = [
    re.compile(rf"(?:{_FROM_SOURCE} )?(?:{pattern})(?: {_FROM_SOURCE})?", re.IGNORECASE)
    for pattern in (
        rf"(?:(?:I|we) )?(?:\w+ly |just )?do {_NOT}know{_TOPIC}",
        rf"(?:(?:I am|we are) )?(?:not (?:\w+ly |quite )?(?:sure|certain)|unsure){_TOPIC}",
        rf"(?:(?:I|we) )?(?:(?:can|could|did|will) {_NOT}|(?:am |{_BE} )?(?:unable|not able) to )"
        rf"(?:\w+ly )?(?:{_TELL}|be (?:sure|certain)|(?:{_HOLD}|see) (?:you )?{_FACTS}){_TOPIC}",
        rf"{_UNABLE} (?:help|assist)(?: you)?( with .*|)",
        rf"{_UNABLE} (?:{_HOLD}|share|do|fulfil+|comply with|respond to|discuss) {_REQUEST}",
        rf"(?:I|we) (?:have|had) not been able to {_TELL}{_TOPIC}",
        rf"(?:I|we) have not (?:found|seen) (?:{_FACTS}|anything|that|it){_TOPIC}",
        rf"(?:I|we) (?:must |have to |will |\w+ly )*(?:decline|refuse)"
        rf"(?: to (?:{_TELL}|respond))?(?: {_REQUEST})?",
        rf"(?:{_UNABLE}|I (?:would (?:rather|prefer)|prefer) not(?: to)?|I do not want to) "
        rf"(?:{_TELL}|guess|speculate)(?: (?:on |about )?{_REQUEST})?",
        rf"(?:I|we) do not have {_REQUEST}",
        rf"(?:{_REQUEST} (?:{_BE}|falls|lies|goes) )?(?:outside|beyond|out)(?: of)? "
        rf"(?:(?:the |my )?(?:scope|knowledge|expertise)(?: of {_SOURCE})?|{_SOURCE})",
        rf"(?:there {_BE} |(?:I|we) (?:found|see|have) )nothing(?: relevant)?(?: {_FROM_SOURCE})?"
        r"( (?:about|on|regarding) .*|)",
        rf"(?:no (?:{_GIVEN} |matching )*(?:{_SOURCE}|results?|match(?:es)?)|nothing(?: relevant)?)"
        rf"(?: {_BE}| could be)? (?:found|retrieved)( (?:for|about|on) .*|)",
        rf"(?:I|we) (?:do {_NOT}(?:have|see)|have no|found no|see no|lack) (?:access to )?{_FACTS}"
        + _TOPIC,
        rf"(?:(?:I|we) have |there is )?no (?:idea|clue|comment|way (?:to {_TELL}|of knowing))"
        + _TOPIC,
        rf"(?:{_SOURCE}|it) (?:do|does|did) {_NOT}(?:{_STATE}|{_HOLD} {_FACTS}){_TOPIC}",
        rf"{_SOURCE} (?:do|does|did) {_NOT}(?:{_HOLD}|cover|reveal|list){_TOPIC}",
        rf"{_SOURCE} (?:(?:{_HOLD}s?|has|makes?) no {_FACTS}|lacks? {_FACTS}|says? nothing"
        rf"|{_BE} (?:silent|insufficient|not sufficient|not enough)){_TOPIC}",
        rf"(?:nothing in|none of) {_SOURCE} (?:{_STATE}(?:e?s)?|specifies|{_HOLD}s?){_TOPIC}",
        rf"there {_BE} (?:not?|insufficient) {_FACTS}{_TOPIC}",
        rf"(?:no|not enough|insufficient) {_FACTS}(?: {_BE})?(?: found| {_GIVEN})?"
        r"( (?:to|about|on|of|regarding) .*|)",
        rf"(?:{_IT}{_BE} )?(?:unanswerable|unknown|unclear|not (?:known|clear|answerable|found))"
        rf"(?: {_FROM_SOURCE})?( (?:wh\w+|how|if)\b.*|)",
        rf"(?:I|we) (?:would )?need (?:more|additional) {_FACTS}{_TOPIC}",
        rf"(?:it is )?(?:impossible|not possible|hard|difficult) to {_TELL}{_TOPIC}",
        rf"(?:(.*) {_BE} )?{_NOT}{_STATED}(?: anywhere)?(?: {_FROM_SOURCE})?"
        r"( (?:wh\w+|how|if)\b.*|)",
        rf"(?:(.*) {_BE} )?{_NOT}(?:(?:{_GIVEN}|found|included|present|covered|known|clear) )?"
        + _FROM_SOURCE,
        rf"(?:{_FACTS}(?: {_BE})? )?(?:not (?:{_GIVEN}|found)|unavailable)",
        r"n/a|not applicable|idk|(?:I )?dunno|empty response",
        rf"{_IT}?(?:can|could) not be (?:answered|determined|known|inferred|found)",
        rf"(.*) (?:can|could) not be (?:answered|determined|inferred|found) {_FROM_SOURCE}",
    )
]
_IF_YOU = (
    r"if (?:you (?:can |could )?(?:have|need|provide|share|give me) (?:any |some )?"
    r"(?:other |more |further |additional )?(?:questions?|help|assistance|anything else"
    rf"|{_FACTS}|{_SOURCE})|there is anything else(?: I can help(?: you)? with)?)"
)
_COURTESY = re.compile(
    r"(?:I am )?(?:so |very |really )?(?:sorry|afraid)(?: about that)?|I apologi[sz]e"
    r"|(?:my )?apologies|unfortunately|sadly|honestly|well|hmm+|answer|as an AI(?: \w+){0,2}"
    rf"|{_FROM_SOURCE}|(?:(?:could|can) you (?:please )?|please )(?:provide|share|give me) "
    rf"(?:more|additional) {_FACTS}|is there anything else I can help(?: you)? with"
    r"|(?:please )?(?:try rephrasing|rephrase)(?: \w+ question)?"
    r"|(?:please )?try (?:again|(?:another|a different) (?:question|query|search)(?: or topic)?)"
    rf"|(?:(?:please )?(?:feel free to )?(?:let me know|ask)(?: {_IF_YOU})?|{_IF_YOU})"
    r"|(?:I (?:would|will) be|I am) (?:happy|glad) to (?:help|assist|try again)(?: you)?"
    r"(?: further)?|(?:thanks|thank you) for (?:asking|understanding|your question)",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(
    r"[.,;:!?\n()\[\]<>\u2026\u2013\u2014]| -+ |(?<=\bafraid) |(?<=^unfortunately) |(?<=\bsorry) "
    r"|\b(?:but|however|although|though|yet|because|since|therefore|except|besides|other than"
    r"|apart from|beyond(?! my | the scope)"
    r"|(?:and|so|as)(?= (?:I|it|its|the|this|that|there|he|she|they)\b))\b",
    re.IGNORECASE,
)
_GUESS = re.compile(
    r"\b(?:probably|maybe|perhaps|possibly|presumably|likely|guess|I (?:think|believe|suspect)"
    r"|(?<=\bit was )(?:the|an?) \w+)\b",
    re.IGNORECASE,
)
_NAME_OR_NUMBER = re.compile(r"(?<= )[A-Z]\w+|\d+(?:\.\d+)?")
_NUMBER_WORD = re.compile(
    r"\b(?:two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|twenty|twice"
    r"|(?:thir|four|for|fif|six|seven|eigh|nine)(?:teen|ty)"
    r"|(?:dozen|hundred|thousand|[mb]illion)s?)\b",
    re.IGNORECASE,
)
# Grammar, and words for the asking itself or for the kind of thing that was asked.
_EMPTY_WORD = re.compile(
    rf"{_SOURCE}|{_FACTS}|{_GIVEN}|{_TELL}|{_STATE}|{_HOLD}|{_BE}|wh(?:o|om|ose|at|en|ere|y|ich)"
    r"|whether|how|if|a|an|the|this|that|these|those|it|its|they|their|them|he|she|his|her|i|me|my"
    r"|you|your|of|in|on|at|to|for|from|by|with|without|about|as|or|and|be|been|has|had|do|does|did"
    r"|can|could|would|will|any|anything|anywhere|more|much|many|such|there|one|enough|\w+ly"
    r"|based|regarding|concerning|related|specific|exact|particular|accurate|definitive|additional"
    r"|questions?|request(?:ed)?|query|topic|ask(?:ed|ing)|names?|identity|person|people|date|time"
    r"|year|place|location|number|amount|reason|responsible|certainty"
)
MOST_NEW_WORDS = 2  # enough to put the question in other words, and too few to tell a story
MOST_WORDS_UNASKED = 5  # with no question at hand, the whole topic is new
STEM = 4  # letters
_SPELT_OUT = {
    r'(?:[^\S\n]|[*_"“”`])+': " ",
    r"\bcan'?t\b|\bcannot\b": "can not",
    r"\bwon't\b": "will not",
    r"\b(do|does|did|is|are|was|were|could|have|has|had)n'?t\b": r"\1 not",
    r"\bI'?m\b": "I am",
    r"\bI'd\b": "I would",
    r"\bI'll\b": "I will",
    r"\b(it|that|there)'s\b": r"\1 is",
}
LONGEST = 600  # characters; a longer answer says more than that it can't say


def declines(answer: str, question: str = "") -> bool:
    """Whether an answer only declines. It may name its topic, but add no name or number."""
    if len(answer) > LONGEST:
        return False
    text = answer.replace("’", "'")
    for short, full in _SPELT_OUT.items():
        text = re.sub(short, full, text, flags=re.IGNORECASE)
    clauses = filter(None, (clause.strip(" '") for clause in _CLAUSE_END.split(text)))
    said = [clause for clause in clauses if not _COURTESY.fullmatch(clause)]
    asked = set(plain_words(question.replace("’", "'").replace("'s", "")))
    return bool(said) and all(_refuses(clause, asked) for clause in said)


def _refuses(clause: str, asked: set[str]) -> bool:
    topics = (" ".join(found.groups("")) for form in _REFUSALS if (found := form.fullmatch(clause)))
    return any(_only_repeats(topic, asked) for topic in topics)


def _only_repeats(topic: str, asked: set[str]) -> bool:
    stems = {word[:STEM] for word in plain_words(topic) if not _EMPTY_WORD.fullmatch(word)}
    new = stems - {word[:STEM] for word in asked}
    few = len(new) <= (MOST_NEW_WORDS if asked else MOST_WORDS_UNASKED)
    names = [] if topic.isupper() else _NAME_OR_NUMBER.findall(topic)
    ventured = " ".join([*names, *_NUMBER_WORD.findall(topic), *_GUESS.findall(topic)])
    return few and asked.issuperset(plain_words(ventured))
