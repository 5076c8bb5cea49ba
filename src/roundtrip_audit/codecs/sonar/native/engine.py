"""The native engine: texts to vectors and back, in batches that fit the memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch

from roundtrip_audit.codecs.protocol import Decoded
from roundtrip_audit.codecs.sonar.checkpoint import room_for_a_model
from roundtrip_audit.codecs.sonar.native.beam import beam_search
from roundtrip_audit.codecs.sonar.native.generation import SOURCE, Row, generate
from roundtrip_audit.codecs.sonar.native.model import Cache, Decoder, Encoder
from roundtrip_audit.codecs.sonar.scoring import Rating, rate_tokens
from roundtrip_audit.codecs.sonar.tokenizer import EOS, SonarTokenizer
from roundtrip_audit.codecs.vectors import stream_name
from roundtrip_audit.config.decoding import DecodingSettings
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.batching import halving, in_batches
from roundtrip_audit.models.cache import kept
from roundtrip_audit.models.devices import free_memory
from roundtrip_audit.models.int8 import has_onednn
from roundtrip_audit.progress import Progress
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import digest

# Tokens in a decoding step: enough that the weights' trip from memory is not its main cost.
CPU_BATCH, GPU_BATCH = 128, 512
ENCODER_TOKENS_PER_ROW = 4
ROWS_PER_SCORED_TEXT = 8  # all of a text's tokens go through at once
PROMPT_TOKENS = 2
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
        path, device, dtype = self.paths[role], self.device, self.dtype
        key, room = (kind, path, device, dtype, *options.values()), room_for_a_model(dtype)
        model = kept(key, lambda: kind(path, device, dtype, **options), device, room)
        if model.shape.vocabulary != self.tokenizer.size:
            raise AuditError(
                f"{self.paths[role]} has {model.shape.vocabulary} tokens, and the tokenizer "
                f"{self.tokenizer.size}; they don't belong together"
            )
        return model

    def decoding_rows(self, decoder: Decoder, strategies: Sequence[str], max_tokens: int) -> int:
        """The rows to decode at once. Off the CPU their whole cache must fit beside the weights."""
        if self.batch_size or self.device.type == "cpu":
            return self.rows
        forks = max(len(set(strategies) - {"beam"}), 1)
        each = decoder.bytes_a_row(forks, PROMPT_TOKENS + max_tokens)
        rows, room = self.rows, MEMORY_SHARE * free_memory(self.device)
        while rows > 1 and rows * each > room:
            rows //= 2  # in coarse steps, so that a card gives the same batches on every run
        return rows

    @torch.inference_mode()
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

    @torch.inference_mode()
    def decode(
        self, texts: Sequence[str], vectors: Vectors, language: str, decoding: DecodingSettings
    ) -> dict[str, list[Decoded]]:
        return self.decode_and_rate(texts, vectors, language, decoding, rate=False)[0]

    @torch.inference_mode()
    def decode_and_rate(
        self,
        texts: Sequence[str],
        vectors: Vectors,
        language: str,
        decoding: DecodingSettings,
        rate: bool = True,
    ) -> tuple[dict[str, list[Decoded]], dict[int, list[Rating]]]:
        """The outputs, and by its row what `score` gives each text that fits in `max_tokens`."""
        strategies = [*decoding.strategies, *[SOURCE] * rate]
        large = self.tokenizer.size > WORTH_SCREENING and self.screening and has_onednn(self.device)
        # Screening keeps the best token, but a sample and a score rest on every logit.
        exact = self.dtype == torch.float32 and set(strategies) != {"greedy"}
        screened = (large and not exact) or self.dtype == torch.int8
        decoder = self.load(Decoder, "decoder", screened=screened)
        drafts = self.tokenizer.ids(texts)
        names = map(stream_name, texts, vectors)
        streams = (np.random.default_rng(int(digest(decoding.seed, name), 16)) for name in names)
        uniforms = [stream.random(decoding.max_tokens) for stream in streams]
        order = sorted(range(len(texts)), key=lambda index: -len(drafts[index]))
        done: dict[tuple[str, int], Row] = {}
        too_long = {(SOURCE, at) for at in order if len(drafts[at]) > decoding.max_tokens}

        def rows(wanted: Sequence[str]) -> Iterator[Row]:
            settled = done.keys() | too_long
            for index in order:
                left = tuple(name for name in wanted if (name, index) not in settled)
                for shared in filter(None, [left] if self.sharing else [(name,) for name in left]):
                    yield Row(index, shared, drafts[index], uniforms[index].tolist())

        def work(batch_size: int) -> None:
            inputs, prompt = torch.from_numpy(vectors), [EOS, self.tokenizer.language_id(language)]
            if sampled := list(rows([name for name in strategies if name != "beam"])):
                for row in generate(
                    decoder, inputs, sampled, prompt, decoding, batch_size, self.drafting
                ):
                    finish(row)
            searched = list(rows([name for name in strategies if name == "beam"]))
            size = max(batch_size // decoding.beam_size, 1)
            for start in range(0, len(searched), size):
                for row in beam_search(decoder, inputs, searched[start:][:size], prompt, decoding):
                    finish(row)

        def finish(row: Row) -> None:
            for strategy in row.strategies:
                done[strategy, row.sentence] = row
                if strategy != SOURCE:
                    progress.advance(1, len(drafts[row.sentence]))

        def decoded(row: Row) -> Decoded:
            count = len(row.tokens) - 1
            text, cut = self.tokenizer.text(row.tokens), count >= decoding.max_tokens
            ids = tuple(row.tokens[:-1])
            return Decoded(text, count, cut, row.log_probabilities, row.entropies, ids)

        ways = len(decoding.strategies)
        with Progress("Decoding", ways * len(texts), ways * sum(map(len, drafts))) as progress:
            halving(work, self.decoding_rows(decoder, strategies, decoding.max_tokens))
        outputs: dict[str, list[Decoded]] = {
            name: [decoded(done[name, at]) for at in range(len(texts))]
            for name in decoding.strategies
        }
        return outputs, {at: row.ratings for (name, at), row in done.items() if name == SOURCE}

    @torch.inference_mode()
    def score(self, sequences: Sequence[list[int]], vectors: Vectors) -> list[list[Rating]]:
        decoder = self.load(Decoder, "decoder", screened=self.dtype == torch.int8)

        def score(batch: list[int]) -> list[list[Rating]]:
            feeds = [sequences[at][:-1] for at in batch]
            cache = Cache(decoder, len(batch), max(map(len, feeds)))
            cache.sources[:] = decoder.condition(torch.from_numpy(vectors[batch]))
            states = decoder(cache, [0] * len(batch), feeds)
            targets = (token for at in batch for token in sequences[at][1:])
            ratings = (
                rating
                for part in states.split(self.rows)
                for rating in rate_tokens(decoder.logits(part), list(islice(targets, len(part))))
            )
            return [list(islice(ratings, len(feed))) for feed in feeds]

        rows, size = range(len(sequences)), max(self.rows // ROWS_PER_SCORED_TEXT, 1)
        return in_batches(score, rows, size, "Scoring", lambda at: len(sequences[at]))
