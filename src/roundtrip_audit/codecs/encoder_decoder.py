"""Tokenizing, loading and scoring for the codecs that run a Hugging Face encoder-decoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from roundtrip_audit.codecs.protocol import Decoded, Tokenized
from roundtrip_audit.models.cache import cached_model
from roundtrip_audit.models.loading import pretrained

ROOM = 16e9  # bytes; generous, since the model's size is unknown until it is loaded


@dataclass
class ModelTokenizer:
    tokenizer: Any  # Transformers'
    limit: int  # the most tokens of a text that the encoder reads

    def count(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self._ids(texts)))

    def inspect(self, texts: Sequence[str]) -> list[Tokenized]:
        unknown = self.tokenizer.unk_token_id
        return [
            Tokenized(len(ids), ids.count(unknown), len(ids) > self.limit, self.text(ids))
            for ids in self._ids(texts)
        ]

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(list(texts), add_special_tokens=False, verbose=False).input_ids

    def text(self, ids: list[int]) -> str:
        return self.tokenizer.decode(
            ids, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    def unpadded(self, generated: Tensor) -> list[list[int]]:
        """Each row of generated tokens, up to and including its end marker."""
        end = self.tokenizer.eos_token_id
        return [ids[: ids.index(end) + 1] if end in ids else ids for ids in generated.tolist()]

    def decoded(self, ids: list[int], logits: Tensor) -> Decoded:
        """Describe an unpadded output, given the logits from which its tokens were chosen."""
        markers = set(self.tokenizer.all_special_ids) - {self.tokenizer.unk_token_id}
        logs = logits[: len(ids)].log_softmax(dim=1)  # (tokens, vocabulary)
        return Decoded(
            self.text(ids),
            tokens=sum(token not in markers for token in ids),
            cut=ids[-1] != self.tokenizer.eos_token_id,
            log_probabilities=logs[range(len(ids)), ids].tolist(),
            entropies=torch.special.entr(logs.exp()).sum(dim=1).tolist(),
        )


def load_model(name: str, device: torch.device, plain: bool = False) -> Any:
    """Get a model. A `plain` one has no default beams, bans, minimum lengths or penalties."""
    return cached_model(partial(_load, name, device, plain), device, ROOM)


def _load(name: str, device: torch.device, plain: bool) -> Any:
    with torch.random.fork_rng([]):  # so that samples don't depend on the model cache
        model = pretrained(AutoModelForSeq2SeqLM.from_pretrained, name).to(device).eval()
    if plain:
        start = model.generation_config.decoder_start_token_id
        model.generation_config = GenerationConfig(decoder_start_token_id=start)
    return model
