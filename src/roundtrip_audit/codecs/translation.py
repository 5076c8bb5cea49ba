"""Translation to a pivot language and back, as a codec. A sentence encoder gives the cosine."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from roundtrip_audit.codecs.encoder_decoder import ModelTokenizer, load_model
from roundtrip_audit.codecs.protocol import Decoded
from roundtrip_audit.config.settings import Config
from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.cache import cached_model
from roundtrip_audit.models.devices import place
from roundtrip_audit.models.hub import revision
from roundtrip_audit.models.loading import literal_tokenizer, pick_device
from roundtrip_audit.models.sentence_encoder import SentenceEncoder
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Json


def open_tokenizer(config: Config) -> ModelTokenizer:
    return _tokenizer(config.translation.forward_model, config.translation.forward_prompt)


def _tokenizer(name: str, prompt: str) -> ModelTokenizer:
    tokenizer = literal_tokenizer(name)
    return ModelTokenizer(tokenizer, tokenizer.model_max_length - len(tokenizer(prompt).input_ids))


def _prompted(tokenizer: Any, prompt: str, texts: list[str]) -> Any:
    """A model's padded inputs. A marker in the prompt, such as a language's tag, stays a marker."""
    markers = filter(prompt.__contains__, tokenizer.all_special_tokens)
    end = max((prompt.rindex(marker) + len(marker) for marker in markers), default=0)
    tags = tokenizer.encode(prompt[:end], add_special_tokens=False, split_special_tokens=False)
    room = min(tokenizer.model_max_length, sys.maxsize) - len(tags)
    rows = tokenizer([prompt[end:] + text for text in texts], truncation=True, max_length=room)
    # The tags go after whatever the tokenizer puts before every text.
    start = tokenizer("a", return_special_tokens_mask=True).special_tokens_mask.index(0)
    ids = [row[:start] + tags + row[start:] for row in rows.input_ids]
    return tokenizer.pad({"input_ids": ids}, return_tensors="pt", verbose=False)


class TranslationCodec:
    def __init__(self, config: Config) -> None:
        self.settings, self.decoding = config.translation, config.decoding
        self.device_setting, self.device = config.device, pick_device(config.device)

    def describe(self) -> Json:
        settings = self.settings
        models = dict.fromkeys([settings.forward_model, settings.backward_model])
        return {
            "name": "translation",
            "summary": f"round-trip translation with {' and '.join(models)} (not SONAR)",
            "revisions": {name: revision(name) for name in [*models, settings.encoder]},
            "settings": settings.model_dump() | place(self.device_setting).describe(),
        }

    def encode(self, texts: Sequence[str]) -> Vectors:
        load = partial(SentenceEncoder, self.settings.encoder, self.device_setting)
        return cached_model(load)(texts)

    @torch.inference_mode()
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
        words, model = _tokenizer(name, prompt), load_model(name, self.device)
        size = self.settings.batch_size

        def translate(strategy: str, rows: list[Decoded]) -> Iterator[Decoded]:
            inputs = _prompted(words.tokenizer, prompt, [row.text for row in rows])
            generated = model.generate(**inputs.to(self.device), **self._options(strategy))
            # One more pass gives the probabilities for any strategy.
            logits = model(**inputs, decoder_input_ids=generated[:, :-1]).logits
            outputs = map(words.decoded, words.unpadded(generated[:, 1:]), logits)
            for earlier, output in zip(rows, outputs, strict=True):
                yield replace(
                    output,
                    # Some models force an end marker at the limit.
                    cut=earlier.cut or len(output.entropies) >= self.decoding.max_tokens,
                    log_probabilities=[*earlier.log_probabilities, *output.log_probabilities],
                    entropies=[*earlier.entropies, *output.entropies],
                )

        return {
            way: in_batches(
                partial(translate, way), rows, size, f"{leg}, {way}", lambda row: len(row.text)
            )
            for way, rows in sources.items()
        }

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


open_codec = TranslationCodec
