"""The native engine: texts to vectors and back, in batches that fit the memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from roundtrip_audit.codecs.protocol import Decoded, KnownScores, TokenScore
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
from roundtrip_audit.codecs.sonar.native.sampling import rate_tokens
from roundtrip_audit.codecs.sonar.tokenizer import EOS, Rating, SonarTokenizer
from roundtrip_audit.codecs.vectors import stream_name
from roundtrip_audit.config.codecs import DecodingSettings
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.batching import by_row, halving, in_batches
from roundtrip_audit.models.cache import cached_model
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
    drafting: bool = True  # the benchmark turns these two off, to report what each gains
    sharing: bool = True

    def __post_init__(self) -> None:
        self.tokenizer = SonarTokenizer(self.paths["tokenizer"])
        on_cpu = self.device.type == "cpu"
        self.rows = self.batch_size or (CPU_BATCH if on_cpu else GPU_BATCH)

    def load(self, kind: type[Model], role: str, **options: bool) -> Model:
        load = partial(kind, self.paths[role], self.device, self.dtype, **options)
        model = cached_model(load, self.device, room_for_a_model(self.dtype))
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

        def encode(batch: list[list[int]]) -> Vectors:
            return encoder(batch).cpu().numpy()

        size = self.rows * ENCODER_TOKENS_PER_ROW
        vectors = in_batches(encode, sentences, size, "Encoding", by_length=True)
        return np.array(vectors, np.float32).reshape(len(texts), encoder.shape.width)

    @inference()
    def decode(
        self,
        texts: Sequence[str],
        vectors: Vectors,
        language: str,
        decoding: DecodingSettings,
        known: KnownScores | None = None,
    ) -> dict[str, list[Decoded]]:
        """Each strategy's outputs.

        If `known` is given, it gains the scores of each text within `max_tokens`, and its outputs'.
        """
        strategies = [*decoding.strategies] if known is None else [*decoding.strategies, "source"]
        large = self.tokenizer.size > WORTH_SCREENING and has_onednn(self.device)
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
        rated = (sizes <= decoding.max_tokens) & (known is not None)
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

        ways = len(decoding.strategies)
        with Progress("Decoding", ways * len(texts), ways * sum(map(len, drafts))) as progress:
            halving(work, self.decoding_rows(decoder, PROMPT + decoding.max_tokens))
        found: dict[str, list[Decoded]] = {}
        for name in decoding.strategies:
            own = range(STRATEGIES.index(name), len(left), WAYS)
            found[name] = [self._decoded(outputs, number, decoding.max_tokens) for number in own]
        if known is not None:
            for row in np.flatnonzero(rated).tolist():
                source = [prompt[1], *drafts[row], EOS]
                scores = self.tokenizer.scores(source, outputs.ratings(row, len(source)))
                known[texts[row], row] = scores
                for output in (rows[row] for rows in found.values()):
                    ids = output.ids or ()
                    pieces = map(self.tokenizer.piece, [*ids, EOS])
                    steps = map(TokenScore, pieces, output.log_probabilities)
                    known[ids, row] = [scores[0], *steps]  # they share the language tag
        return found

    def _decoded(self, outputs: Outputs, number: int, max_tokens: int) -> Decoded:
        tables = outputs.tokens, outputs.log_probabilities, outputs.entropies
        cells = number, slice(PROMPT, outputs.lengths[number])
        tokens, logs, entropies = (table[cells].tolist() for table in tables)
        text, ids = self.tokenizer.text(tokens), tuple(tokens[:-1])  # less the end marker
        return Decoded(text, len(ids), len(ids) >= max_tokens, logs, entropies, ids)

    @inference()
    def score(self, sequences: Sequence[list[int]], vectors: Vectors) -> list[list[Rating]]:
        """Rate each token after a sequence's first, given the earlier ones and the vector."""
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

        return by_row(score, sequences, max(tokens // ROWS_PER_SCORED_TEXT, 1), "Scoring")
