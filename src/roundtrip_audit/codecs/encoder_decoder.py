"""Tokenizing, loading and scoring for the codecs that run a Hugging Face encoder-decoder."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from roundtrip_audit.codecs.protocol import Tokenized
from roundtrip_audit.models.cache import kept
from roundtrip_audit.models.loading import pretrained

ROOM = 16e9  # bytes; generous, since the model's size is unknown until it is loaded


class ModelTokenizer:
    def __init__(self, tokenizer: Any, limit: int) -> None:
        """`limit` is the most tokens of a text that the encoder reads."""
        self.tokenizer, self.limit = tokenizer, limit

    def count(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self._ids(texts)))

    def inspect(self, texts: Sequence[str]) -> list[Tokenized]:
        return [
            Tokenized(
                tokens=len(ids),
                unknown=ids.count(self.tokenizer.unk_token_id),
                cut=len(ids) > self.limit,
                reachable=text_of(self.tokenizer, ids),
            )
            for ids in self._ids(texts)
        ]

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(list(texts), add_special_tokens=False, verbose=False).input_ids


def load_model(name: str, device: torch.device, plain: bool = False) -> Any:
    """Get a model. A `plain` one has no default beams, bans, minimum lengths or penalties."""
    return kept(partial(_load, name, device, plain), device, ROOM)


def _load(name: str, device: torch.device, plain: bool) -> Any:
    with torch.random.fork_rng([]):  # so that samples don't depend on the model cache
        model = pretrained(AutoModelForSeq2SeqLM.from_pretrained, name).to(device).eval()
    if plain:
        start = model.generation_config.decoder_start_token_id
        model.generation_config = GenerationConfig(decoder_start_token_id=start)
    return model


def text_of(tokenizer: Any, ids: list[int]) -> str:
    return tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def token_count(tokenizer: Any, ids: list[int]) -> int:
    markers = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
    return sum(token not in markers for token in ids)


def confidence(logits: Tensor, ids: Tensor) -> tuple[Any, Any]:
    """Each token's log-probability and entropy. `logits` is (*ids.shape, vocabulary)."""
    logs = logits.log_softmax(dim=-1)
    chosen = logs.gather(-1, ids[..., None])[..., 0]
    return chosen.tolist(), torch.special.entr(logs.exp()).sum(dim=-1).tolist()
