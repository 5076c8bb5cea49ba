"""The native engine: texts to vectors and back, in batches that fit the memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from roundtrip_audit.codecs.protocol import Decoded
from roundtrip_audit.codecs.sonar.checkpoint import room_for_a_model
from roundtrip_audit.codecs.sonar.native.beam import beam_search
from roundtrip_audit.codecs.sonar.native.generation import (
    BEAM,
    NONE,
    PROMPT,
    SOURCE,
    STRATEGIES,
    WAYS,
    Outputs,
    generate,
)
from roundtrip_audit.codecs.sonar.native.layers import Array
from roundtrip_audit.codecs.sonar.native.model import Decoder, Encoder
from roundtrip_audit.codecs.sonar.scoring import Rating, rate_tokens
from roundtrip_audit.codecs.sonar.tokenizer import EOS, SonarTokenizer
from roundtrip_audit.codecs.vectors import stream_name
from roundtrip_audit.config.decoding import DecodingSettings
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.batching import halving, in_batches
from roundtrip_audit.models.cache import kept
from roundtrip_audit.models.devices import free_memory, inference
from roundtrip_audit.models.int8 import has_onednn
from roundtrip_audit.progress import Progress
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import digest

# Tokens in a decoding step: enough that reading the weights from memory is not its main cost.
CPU_BATCH, GPU_BATCH = 128, 4096
ENCODER_TOKENS_PER_ROW = 4
ROWS_PER_SCORED_TEXT = 8  # all of a text's tokens go through at once
WORTH_SCREENING = 10_000  # tokens in the vocabulary
MEMORY_SHARE = 0.8  # of what is free; the allocator wastes some of the rest

Model = TypeVar("Model", Encoder, Decoder)


@dataclass
class NativeEngine:
    paths: dict[str, Path]
    device: torch.device
    dtype: torch.dtype
    batch_size: int | None = None
    drafting: bool = True
    sharing: bool = True
    screening: bool = True

    def __post_init__(self) -> None:
        self.tokenizer = SonarTokenizer(self.paths["tokenizer"])
        on_cpu = self.device.type == "cpu"
        self.rows = self.batch_size or (CPU_BATCH if on_cpu else GPU_BATCH)

    def load(self, kind: type[Model], role: str, **options: bool) -> Model:
        load = partial(kind, self.paths[role], self.device, self.dtype, **options)
        model = kept(load, self.device, room_for_a_model(self.dtype))
        if model.shape.vocabulary != self.tokenizer.size:
            raise AuditError(
                f"{self.paths[role]} has {model.shape.vocabulary} tokens, and the tokenizer "
                f"{self.tokenizer.size}; they don't belong together"
            )
        return model

    def decoding_rows(self, decoder: Decoder, positions: int) -> int:
        """The decoding batch size. On a GPU, the batch's KV cache must fit beside the weights."""
        if self.batch_size or self.device.type == "cpu":
            return self.rows
        each = decoder.bytes_a_row(positions)
        rows, room = self.rows, MEMORY_SHARE * free_memory(self.device)
        while rows > 1 and rows * each > room:
            rows = rows * 3 // 4  # coarsely, so that a card gives the same batches on every run
        return rows

    @inference()
    def encode(self, texts: Sequence[str], language: str) -> Vectors:
        encoder = self.load(Encoder, "encoder")
        sentences = self.tokenizer.source_ids(texts, language)
        vectors = np.zeros((len(texts), encoder.shape.width), np.float32)
        waiting = sorted(range(len(texts)), key=lambda index: -len(sentences[index]))

        def work(batch_size: int) -> None:
            while waiting:
                count = max(batch_size * ENCODER_TOKENS_PER_ROW // len(sentences[waiting[0]]), 1)
                batch = waiting[:count]
                vectors[batch] = encoder([sentences[index] for index in batch]).cpu().numpy()
                del waiting[:count]
                progress.advance(len(batch), sum(len(sentences[index]) for index in batch))

        with Progress("Encoding", len(texts), sum(map(len, sentences))) as progress:
            halving(work, self.rows)
        return vectors

    def decode(
        self, texts: Sequence[str], vectors: Vectors, language: str, decoding: DecodingSettings
    ) -> dict[str, list[Decoded]]:
        return self.decode_and_rate(texts, vectors, language, decoding, rate=False)[0]

    @inference()
    def decode_and_rate(
        self,
        texts: Sequence[str],
        vectors: Vectors,
        language: str,
        decoding: DecodingSettings,
        rate: bool = True,
    ) -> tuple[dict[str, list[Decoded]], dict[int, list[Rating]]]:
        """Decode the vectors. Also rate, as `score` would, each text that fits `max_tokens`."""
        strategies = [*decoding.strategies, *["source"] * rate]
        large = self.tokenizer.size > WORTH_SCREENING and self.screening and has_onednn(self.device)
        # Screening keeps the best token, but a sample and a score rest on every logit.
        exact = self.dtype == torch.float32 and set(strategies) != {"greedy"}
        screened = (large and not exact) or self.dtype == torch.int8
        decoder = self.load(Decoder, "decoder", screened=screened)
        drafts = self.tokenizer.ids(texts)
        names = map(stream_name, texts, vectors)
        streams = (np.random.default_rng(int(digest(decoding.seed, name), 16)) for name in names)
        uniforms = np.array([stream.random(decoding.max_tokens) for stream in streams])
        prompt, inputs = [EOS, self.tokenizer.language_id(language)], torch.from_numpy(vectors)
        outputs = Outputs(prompt, drafts, uniforms.reshape(len(texts), decoding.max_tokens))
        sizes = np.array(list(map(len, drafts)), int)
        rated = (sizes <= decoding.max_tokens) & rate
        left = np.tile(np.isin(STRATEGIES, strategies), len(texts))
        left[SOURCE::WAYS] = rated
        numbers = np.argsort(-sizes, kind="stable")[:, None] * WAYS + np.arange(WAYS)

        def work(batch_size: int) -> None:
            rows = np.where(left[numbers] & (numbers % WAYS != BEAM), numbers, NONE)
            if not self.sharing:
                rows = np.where(np.eye(WAYS, dtype=bool), rows[:, None], NONE).reshape(-1, WAYS)
            if len(rows := rows[(rows != NONE).any(1)]):
                for done in generate(
                    decoder, inputs, rows, outputs, decoding, batch_size, self.drafting
                ):
                    finish(done)
            searched = numbers[left[numbers[:, BEAM]], BEAM]
            size = max(batch_size // decoding.beam_size, 1)
            for start in range(0, len(searched), size):
                beam_search(decoder, inputs, searched[start:][:size], outputs, decoding)
                finish(searched[start:][:size])

        def finish(done: Array) -> None:
            left[done] = False
            if len(shown := done[done % WAYS != SOURCE]):
                progress.advance(len(shown), int(sizes[shown // WAYS].sum()))

        def decoded(number: int) -> Decoded:
            tables = outputs.tokens, outputs.log_probabilities, outputs.entropies
            cells = number, slice(PROMPT, outputs.lengths[number])
            tokens, *figures = (table[cells].tolist() for table in tables)
            text, count = self.tokenizer.text(tokens), len(tokens) - 1
            cut = count >= decoding.max_tokens
            return Decoded(text, count, cut, figures[0], figures[1], tuple(tokens[:-1]))

        def ratings(at: int) -> list[Rating]:
            tables = outputs.log_probabilities[at * WAYS + SOURCE], outputs.ranks[at]
            return list(zip(*(t[1 : PROMPT + sizes[at] + 1].tolist() for t in tables), strict=True))

        ways = len(decoding.strategies)
        with Progress("Decoding", ways * len(texts), ways * sum(map(len, drafts))) as progress:
            halving(work, self.decoding_rows(decoder, PROMPT + decoding.max_tokens))
        found: dict[str, list[Decoded]] = {
            name: list(map(decoded, range(STRATEGIES.index(name), len(left), WAYS)))
            for name in decoding.strategies
        }
        return found, {at: ratings(at) for at in np.flatnonzero(rated).tolist()}

    @inference()
    def score(self, sequences: Sequence[list[int]], vectors: Vectors) -> list[list[Rating]]:
        decoder = self.load(Decoder, "decoder", screened=self.dtype == torch.int8)
        tokens = self.decoding_rows(decoder, max(map(len, sequences), default=0))

        def score(batch: list[int]) -> list[list[Rating]]:
            feeds = [sequences[at][:-1] for at in batch]
            states = decoder.read(torch.from_numpy(vectors[batch]), feeds)
            targets = (token for at in batch for token in sequences[at][1:])
            ratings = (
                rating
                for part in states.split(tokens)
                for rating in rate_tokens(decoder.logits(part), list(islice(targets, len(part))))
            )
            return [list(islice(ratings, len(feed))) for feed in feeds]

        rows, size = range(len(sequences)), max(tokens // ROWS_PER_SCORED_TEXT, 1)
        return in_batches(score, rows, size, "Scoring", lambda at: len(sequences[at]))
