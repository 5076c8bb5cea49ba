"""A tokenizer for users' texts, in which a marker such as "</s>" is only text."""

import re
from typing import Any

from tokenizers import Regex, pre_tokenizers
from tokenizers.models import Unigram
from transformers import AutoTokenizer

from roundtrip_audit.models.loading import pretrained


def text_tokenizer(name: str) -> Any:
    """Load a model's tokenizer. A call with `split_special_tokens=False` still reads markers."""
    tokenizer = pretrained(AutoTokenizer.from_pretrained, name, split_special_tokens=True)
    backend = getattr(tokenizer, "backend_tokenizer", None)
    # T5's kind of vocabulary also lists the markers as pieces, so each is cut after its opening.
    if backend and isinstance(backend.model, Unigram):
        markers = tokenizer.all_special_tokens
        openings = "|".join(f"{re.escape(each[0])}(?={re.escape(each[1:])})" for each in markers)
        steps = backend.pre_tokenizer, pre_tokenizers.Split(Regex(openings), "isolated")
        backend.pre_tokenizer = pre_tokenizers.Sequence(list(filter(None, steps)))
    return tokenizer
