"""A Hugging Face encoder-decoder as an autoencoder. Its vectors are the encoder's states."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, TopPLogitsWarper
from transformers.modeling_outputs import BaseModelOutput

from roundtrip_audit.codecs.encoder_decoder import ModelTokenizer, load_model
from roundtrip_audit.codecs.protocol import Decoded, TokenScore
from roundtrip_audit.codecs.vectors import joined, stream_name
from roundtrip_audit.config.codecs import DecodingSettings
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.batching import by_row, in_batches
from roundtrip_audit.models.devices import place
from roundtrip_audit.models.hub import revision
from roundtrip_audit.models.loading import literal_tokenizer, pretrained
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Json, seed_from

LONGEST = 1024  # tokens, for a model whose positions have no bound


def open_tokenizer(config: Config) -> ModelTokenizer:
    name = config.seq2seq.model
    architecture = pretrained(AutoConfig.from_pretrained, name)
    if not architecture.is_encoder_decoder:
        raise AuditError(f"seq2seq.model is {name}, which is not an encoder-decoder")
    tokenizer = literal_tokenizer(name)
    positions = getattr(architecture, "max_position_embeddings", LONGEST)
    tokenizer.model_max_length = min(tokenizer.model_max_length, positions)
    return ModelTokenizer(tokenizer, tokenizer.max_len_single_sentence)


class Seq2SeqCodec:
    """A codec whose vectors are (texts, tokens, width), with zeros after a text's last token."""

    def __init__(self, config: Config) -> None:
        self.settings, self.decoding = config.seq2seq, config.decoding
        self.placement, self.words = place(config.device), open_tokenizer(config)
        self.device, self.tokenizer = self.placement.device, self.words.tokenizer
        self.end = self.tokenizer.eos_token_id
        self._model = partial(load_model, self.settings.model, self.device, plain=True)

    def describe(self) -> Json:
        name = self.settings.model
        return {
            "name": "seq2seq",
            "summary": f"{name}, with one vector a token (not SONAR)",
            "revisions": {name: revision(name)},
            "settings": self.settings.model_dump() | self.placement.describe(),
        }

    @torch.inference_mode()
    def encode(self, texts: Sequence[str]) -> Vectors:
        encoder = self._model().get_encoder()

        def encode(batch: list[str]) -> Vectors:
            inputs = self.tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            ids, mask = inputs.input_ids.to(self.device), inputs.attention_mask.to(self.device)
            states = encoder(input_ids=ids, attention_mask=mask).last_hidden_state
            return (states * mask[..., None]).cpu().numpy()[:, None]

        return joined(in_batches(encode, texts, self.settings.batch_size, "Encoding"))

    @torch.inference_mode()
    def decode(self, texts: Sequence[str], vectors: Vectors) -> dict[str, list[Decoded]]:
        """Each strategy's outputs. A text only seeds its row's draws; the model never sees it."""
        model, decoding = self._model(), self.decoding
        prompt, names = self._prompt(model), list(map(stream_name, texts, vectors))

        def decode(strategy: str, rows: list[int]) -> Iterator[Decoded]:
            sampler = Nucleus(decoding, [names[at] for at in rows])
            generated = model.generate(
                **self._given(vectors[rows]),
                decoder_input_ids=torch.tensor([prompt] * len(rows), device=self.device),
                eos_token_id=self.end,
                pad_token_id=self.tokenizer.pad_token_id,
                max_new_tokens=min(decoding.max_tokens, self.words.limit),
                num_beams=decoding.beam_size if strategy == "beam" else 1,
                logits_processor=[sampler] if strategy == "nucleus" else [],
            )
            outputs = self.words.unpadded(generated[:, len(prompt) :])
            return map(self.words.decoded, outputs, self._logits(model, vectors[rows], outputs))

        return {
            strategy: self._by_row(partial(decode, strategy), vectors, f"Decoding, {strategy}")
            for strategy in decoding.strategies
        }

    @torch.inference_mode()
    def score(self, texts: Sequence[str], vectors: Vectors) -> list[list[TokenScore]]:
        model = self._model()

        def score(rows: list[int]) -> Iterator[list[TokenScore]]:
            written = self.tokenizer(
                text_target=[texts[at] for at in rows], add_special_tokens=False, verbose=False
            )
            targets = [[*ids[: self.words.limit], self.end] for ids in written.input_ids]
            logits = self._logits(model, vectors[rows], targets)
            for ids, padded in zip(targets, logits, strict=True):
                logs = padded[: len(ids)].log_softmax(dim=1)
                chosen = logs[range(len(ids)), ids]
                ranks = (logs > chosen[:, None]).sum(dim=1) + 1
                yield list(map(TokenScore, self._pieces(ids), chosen.tolist(), ranks.tolist()))

        return self._by_row(score, vectors, "Scoring")

    def _prompt(self, model: Any) -> list[int]:
        """The markers that stand before every target, such as BART's `</s><s>`."""
        empty = self.tokenizer(text_target="").input_ids
        return [model.generation_config.decoder_start_token_id, *empty[: empty.index(self.end)]]

    def _given(self, vectors: Vectors) -> dict[str, Any]:
        """The arguments that give the decoder these vectors in place of the encoder's states."""
        real = np.asarray(vectors.any(axis=2))
        used = np.flatnonzero(real.any(axis=0))
        states = torch.tensor(vectors[:, used], device=self.device)
        return {
            "encoder_outputs": BaseModelOutput(last_hidden_state=states),
            "attention_mask": torch.tensor(real[:, used], device=self.device).long(),
        }

    def _logits(self, model: Any, vectors: Vectors, targets: list[list[int]]) -> Tensor:
        """The (targets, tokens, vocabulary) logits from which each target's tokens are chosen."""
        prompt = self._prompt(model)
        fed = pad_sequence([torch.tensor(prompt + ids[:-1]) for ids in targets], batch_first=True)
        output = model(
            **self._given(vectors), decoder_input_ids=fed.to(self.device), use_cache=False
        )
        return output.logits[:, len(prompt) - 1 :]

    def _pieces(self, ids: list[int]) -> list[str]:
        """What each token adds to the text. A character of several tokens goes to its last."""
        whole = self.words.text(ids)
        starts = (self.words.text(ids[:count]) for count in range(len(ids) + 1))
        ends = (
            len(start if whole.startswith(start) else start.rstrip("\ufffd")) for start in starts
        )
        return [whole[start:end] for start, end in pairwise(ends)]

    def _by_row(self, run: Any, vectors: Vectors, activity: str) -> list[Any]:
        tokens = [np.flatnonzero(vector.any(axis=1)) for vector in vectors]
        return by_row(run, tokens, self.settings.batch_size, activity)


class Nucleus:
    """A top-p sampler with a random stream for each text, where Transformers would share one."""

    def __init__(self, decoding: DecodingSettings, texts: Sequence[str]) -> None:
        self.temperature, self.top_p = decoding.temperature, TopPLogitsWarper(decoding.top_p)
        self.streams = [np.random.default_rng(seed_from(decoding.seed, text)) for text in texts]

    def __call__(self, ids: Any, logits: Any) -> Tensor:
        chances = self.top_p(ids, logits / self.temperature).softmax(dim=1).cpu().double().numpy()
        drawn = [
            stream.choice(len(row), p=row / row.sum())
            for stream, row in zip(self.streams, chances, strict=True)
        ]
        left = torch.full_like(logits, -torch.inf)
        left[range(len(drawn)), drawn] = 0
        return left


open_codec = Seq2SeqCodec
