"""Translation to a pivot language and back, as a codec. A sentence encoder gives the cosine."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch

from roundtrip_audit.codecs.encoder_decoder import (
    ModelTokenizer,
    confidence,
    load_model,
    text_of,
    token_count,
)
from roundtrip_audit.codecs.protocol import Decoded
from roundtrip_audit.config.settings import Config
from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.cache import kept
from roundtrip_audit.models.devices import place
from roundtrip_audit.models.hub import revision
from roundtrip_audit.models.loading import literal_tokenizer, pick_device
from roundtrip_audit.models.sentence_encoder import SentenceEncoder
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Json


def open_tokenizer(config: Config) -> ModelTokenizer:
    tokenizer = literal_tokenizer(config.translation.forward_model)
    prompt = tokenizer(config.translation.forward_prompt).input_ids
    return ModelTokenizer(tokenizer, tokenizer.model_max_length - len(prompt))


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
        return kept(partial(SentenceEncoder, self.settings.encoder, self.device_setting))(texts)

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
        tokenizer = literal_tokenizer(name)
        model = load_model(name, self.device)
        eos, size = tokenizer.eos_token_id, self.settings.batch_size

        def translate(strategy: str, rows: list[Decoded]) -> Iterator[Decoded]:
            texts = [prompt + row.text for row in rows]
            inputs = tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
            generated = model.generate(**inputs.to(self.device), **self._options(strategy))
            # One more pass gives the probabilities for any strategy.
            logits = model(**inputs, decoder_input_ids=generated[:, :-1]).logits
            results = generated[:, 1:].tolist(), *confidence(logits, generated[:, 1:])
            for earlier, ids, logs, entropies in zip(rows, *results, strict=True):
                end = [*ids, eos].index(eos) + 1
                yield Decoded(
                    text_of(tokenizer, ids),
                    tokens=token_count(tokenizer, ids),
                    cut=earlier.cut or end >= self.decoding.max_tokens,
                    log_probabilities=[*earlier.log_probabilities, *logs[:end]],
                    entropies=[*earlier.entropies, *entropies[:end]],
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
