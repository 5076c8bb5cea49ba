"""The check that a study's sentences are in the language that it is set to."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import AuditError
from roundtrip_audit.text.identification import can_identify, identify_each, language_name

SAMPLE = 500
MOST_FOREIGN = 0.25  # of the sentences, since prose quotes other languages
# A language that the identifier lacks is taken for a neighbour, and a creole in part for English.
MOST_ENGLISH = 0.9


def need_language(texts: Sequence[str], language: str, source: str) -> None:
    found = identify_each(texts[:: ceil(len(texts) / SAMPLE) or 1], language)
    foreign = Counter(code for code in found.values() if code != language)
    if can_identify(language):
        wrong = foreign.total() > MOST_FOREIGN * len(found)
    else:
        wrong = foreign[ENGLISH] > MOST_ENGLISH * len(found)
    if wrong:
        code, count = foreign.most_common(1)[0]
        raise AuditError(
            f"{source} is not in {language_name(language)}, the study's `language`: {count:,} of "
            f"the {len(found):,} sentences that we checked are in {language_name(code)}. "
            f"Set `language: {code}`, or give only sentences in {language_name(language)}."
        )
