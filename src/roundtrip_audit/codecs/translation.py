"""Out to a pivot language and back. A separate sentence encoder supplies the cosine."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer

from roundtrip_audit.codecs.protocol import Decoded, Tokenized, Vectors
from roundtrip_audit.config import Config
from roundtrip_audit.hub import revision
from roundtrip_audit.models import batches_by_length, pick_device, pretrained
from roundtrip_audit.records import Json


class TranslationTokenizer:
    def __init__(self, config: Config) -> None:
        self.tokenizer = pretrained(AutoTokenizer.from_pretrained, config.translation.forward_model)
        prompt = self.tokenizer(config.translation.forward_prompt).input_ids
        self.limit = self.tokenizer.model_max_length - len(prompt)

    def count(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self._ids(texts)))

    def inspect(self, texts: Sequence[str]) -> list[Tokenized]:
        return [
            Tokenized(
                tokens=len(ids),
                unknown=ids.count(self.tokenizer.unk_token_id),
                cut=len(ids) > self.limit,
                reachable=_text(self.tokenizer, ids),
            )
            for ids in self._ids(texts)
        ]

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer(list(texts), add_special_tokens=False, verbose=False).input_ids


class TranslationCodec:
    def __init__(self, config: Config) -> None:
        self.settings, self.decoding = config.translation, config.decoding
        self.device = pick_device(config.device)

    def describe(self) -> Json:
        settings = self.settings
        models = dict.fromkeys([settings.forward_model, settings.backward_model])
        return {
            "name": "translation",
            "summary": f"round-trip translation with {' and '.join(models)} (not SONAR)",
            "revisions": {name: revision(name) for name in [*models, settings.encoder]},
            "settings": settings.model_dump() | {"device": self.device.type},
        }

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> Vectors:
        tokenizer, model = self._load(AutoModel, self.settings.encoder)
        vectors = np.zeros((len(texts), model.config.hidden_size), np.float32)
        for batch in batches_by_length(list(map(len, texts)), 64, "Encoding"):
            inputs = self._inputs(tokenizer, [texts[index] for index in batch])
            mask = inputs.attention_mask.unsqueeze(-1)  # (batch, tokens, 1)
            vectors[batch] = ((model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1)).cpu()
        return vectors

    def decode(self, texts: Sequence[str], vectors: Vectors) -> dict[str, list[Decoded]]:
        settings = self.settings
        torch.manual_seed(self.decoding.seed)
        originals = [Decoded(text, 0, False) for text in texts]
        starts: dict[str, list[Decoded]] = dict.fromkeys(self.decoding.strategies, originals)
        pivots = self._translate(settings.forward_model, settings.forward_prompt, starts, "Out")
        return self._translate(settings.backward_model, settings.backward_prompt, pivots, "Back")

    def _translate(
        self, name: str, prompt: str, sources: dict[str, list[Decoded]], leg: str
    ) -> dict[str, list[Decoded]]:
        tokenizer, model = self._load(AutoModelForSeq2SeqLM, name)
        special = set(tokenizer.all_special_ids) - {tokenizer.unk_token_id}
        outputs = {}
        for strategy, rows in sources.items():
            done = {}
            lengths = [len(row.text) for row in rows]
            for batch in batches_by_length(lengths, self.settings.batch_size, f"{leg}, {strategy}"):
                inputs = self._inputs(tokenizer, [prompt + rows[index].text for index in batch])
                generated = model.generate(**inputs, **self._options(strategy))
                for index, ids in zip(batch, generated[:, 1:].tolist(), strict=True):
                    ended = tokenizer.eos_token_id in ids[: self.decoding.max_tokens - 1]
                    tokens = sum(token not in special for token in ids)
                    done[index] = Decoded(
                        _text(tokenizer, ids), tokens, rows[index].cut or not ended
                    )
            outputs[strategy] = [done[index] for index in range(len(rows))]
        return outputs

    def _options(self, strategy: str) -> Json:
        decoding = self.decoding
        # Transformers would add top-k 50 to nucleus sampling, and a model may bring its own beam.
        sampling = {"top_p": decoding.top_p, "temperature": decoding.temperature, "top_k": 0}
        return {
            "max_new_tokens": decoding.max_tokens,
            "num_beams": decoding.beam_size if strategy == "beam" else 1,
            "do_sample": strategy == "nucleus",
            **(sampling if strategy == "nucleus" else {}),
        }

    def _load(self, kind: Any, name: str) -> tuple[Any, Any]:
        tokenizer = pretrained(AutoTokenizer.from_pretrained, name)
        return tokenizer, pretrained(kind.from_pretrained, name).to(self.device).eval()

    def _inputs(self, tokenizer: Any, texts: list[str]) -> Any:
        return tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(self.device)


def _text(tokenizer: Any, ids: list[int]) -> str:
    return tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)


open_tokenizer = TranslationTokenizer
open_codec = TranslationCodec
