"""SONAR through Meta's own sonar-space pipelines."""

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from roundtrip_audit.codecs.protocol import Decoded, KnownScores
from roundtrip_audit.codecs.sonar.checkpoint import architecture_of, room_for_a_model
from roundtrip_audit.codecs.sonar.native.sampling import rate_tokens
from roundtrip_audit.codecs.sonar.tokenizer import Rating
from roundtrip_audit.config.codecs import DecodingSettings
from roundtrip_audit.config.languages import ENGLISH, LANGUAGES
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.batching import by_row, in_batches
from roundtrip_audit.models.cache import cached_model
from roundtrip_audit.readers.vectors import Vectors

BATCH_SIZE = 32


def import_problem() -> str | None:
    """The reason why sonar-space can't be imported, or None if it can."""
    try:
        # soundfile's wheel brings the libsndfile that fairseq2 needs, so it has to come first.
        import soundfile  # noqa: F401, I001
        import sonar.inference_pipelines.text  # noqa: F401
    except ModuleNotFoundError as error:
        return (
            f"{error}; it comes with the extra `sonar-space`, as in `pip install "
            "'path/to/roundtrip-audit[sonar-space]'`, for Python 3.11 and 3.12 on Linux x86-64 "
            "and Apple silicon"
        )
    except (ImportError, OSError, RuntimeError) as error:
        return (
            f"{error}. It needs the torch that the extra `sonar-space` installs, and libsndfile "
            "(inside conda: `conda install -c conda-forge libsndfile`; otherwise apt's "
            "libsndfile1 or brew's libsndfile)"
        )
    return None


@dataclasses.dataclass
class ReferenceEngine:
    paths: dict[str, Path]
    device: torch.device
    dtype: torch.dtype
    batch_size: int | None

    def __post_init__(self) -> None:
        if problem := import_problem():
            raise AuditError(f"sonar-space can't be imported: {problem}")
        from fairseq2.models.nllb import NllbTokenizerConfig, load_nllb_tokenizer

        self.rows = self.batch_size or BATCH_SIZE
        settings = NllbTokenizerConfig(langs=LANGUAGES, default_lang=ENGLISH)
        self.tokenizer = load_nllb_tokenizer(self.paths["tokenizer"], settings)

    def encode(self, texts: Sequence[str], language: str) -> Vectors:
        from sonar.inference_pipelines.text import TextToEmbeddingModelPipeline

        pipeline = TextToEmbeddingModelPipeline(self.load("encoder"), self.tokenizer, self.device)

        def encode(batch: list[str]) -> Vectors:
            return pipeline.predict(batch, language, len(batch)).float().cpu().numpy()

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*truncated")  # each pair records its own cut
            return np.stack(in_batches(encode, texts, self.rows, "Encoding"))

    def decode(
        self,
        texts: Sequence[str],
        vectors: Vectors,
        language: str,
        decoding: DecodingSettings,
        known: KnownScores | None = None,  # sonar-space finds no scores on the way
    ) -> dict[str, list[Decoded]]:
        from fairseq2.nn import BatchLayout
        from sonar.inference_pipelines.text import EmbeddingToTextModelPipeline
        from sonar.inference_pipelines.utils import SequenceToTextConverter

        pipeline = EmbeddingToTextModelPipeline(self.load("decoder"), self.tokenizer, self.device)

        def decode(strategy: str, rows: list[int]) -> Iterator[Decoded]:
            # `predict` returns bare strings, in which a cut output looks finished. This is the
            # converter that it uses, which also gives the tokens.
            generator = self._generator(pipeline.model, strategy, decoding)
            converter = SequenceToTextConverter(generator, self.tokenizer, "translation", language)
            inputs = torch.from_numpy(vectors[rows]).to(self.device, self.dtype)
            decoded, result = converter.batch_convert(inputs, BatchLayout.of(inputs))
            for text, best in zip(decoded, result.hypotheses, strict=True):
                ids = tuple(best[0].seq.tolist()[:-1])  # less the end marker
                yield Decoded(text, len(ids), cut=len(ids) >= decoding.max_tokens, ids=ids)

        outputs: dict[str, list[Decoded]] = {}
        for strategy in decoding.strategies:
            torch.manual_seed(decoding.seed)
            run = partial(decode, strategy)
            outputs[strategy] = by_row(run, texts, self.rows, f"Decoding, {strategy}")
        return outputs

    def score(self, sequences: Sequence[list[int]], vectors: Vectors) -> list[list[Rating]]:
        from fairseq2.nn import BatchLayout

        model = self.load("decoder").eval()

        @torch.inference_mode()
        def score(batch: list[int]) -> list[list[Rating]]:
            # No token attends to those after it, so the padding needs no mask.
            feeds = [torch.tensor(sequences[at][:-1]) for at in batch]
            inputs = torch.nn.utils.rnn.pad_sequence(feeds, batch_first=True).to(self.device)
            sources = torch.from_numpy(vectors[batch]).to(self.device, self.dtype)[:, None]
            states = model.decode(inputs, BatchLayout.of(inputs), sources, BatchLayout.of(sources))
            return [
                rate_tokens(model.project(row[: len(feed)]), sequences[at][1:])
                for at, feed, row in zip(batch, feeds, states, strict=True)
            ]

        return by_row(score, sequences, self.rows, "Scoring")

    def load(self, role: str) -> Any:
        load = partial(_load, role, self.paths[role], self.device, self.dtype)
        return cached_model(load, self.device, room_for_a_model(self.dtype))

    def _generator(self, model: Any, strategy: str, decoding: DecodingSettings) -> Any:
        from fairseq2.generation.beam_search.generator import BeamSearchSeq2SeqGenerator
        from fairseq2.generation.sampling import SamplingSeq2SeqGenerator, TopKSampler, TopPSampler

        vocabulary = self.tokenizer.vocab_info
        limit = {"max_gen_len": (0, decoding.max_tokens + 1)}
        if strategy == "beam":
            return BeamSearchSeq2SeqGenerator(
                model, vocabulary, beam_size=decoding.beam_size, **limit
            )
        if strategy == "greedy":
            sampler, temperature = TopKSampler(1), 1.0
        else:
            sampler, temperature = TopPSampler(decoding.top_p), decoding.temperature
        return SamplingSeq2SeqGenerator(
            model, vocabulary, sampler, temperature=temperature, **limit
        )


def _load(role: str, path: Path, device: torch.device, dtype: torch.dtype) -> Any:
    from sonar.models.sonar_text import get_sonar_text_decoder_hub, get_sonar_text_encoder_hub

    hub = get_sonar_text_encoder_hub() if role == "encoder" else get_sonar_text_decoder_hub()
    shape, basic = architecture_of(path), hub.get_arch_config("basic")
    settings = dataclasses.replace(
        basic,
        model_dim=shape.width,
        ffn_inner_dim=shape.inner_width,
        vocab_info=dataclasses.replace(basic.vocab_info, size=shape.vocabulary),
        num_encoder_layers=shape.layers,
        num_decoder_layers=shape.layers,
        num_encoder_attn_heads=shape.heads,  # the decoder's factory reads this one too
    )
    try:
        return hub.load_custom_model(path, settings, device=device, dtype=dtype, mmap=True)
    except Exception as error:  # fairseq2 hides the cause behind several wrappers of its own
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise AuditError(f"sonar-space can't load {path}: {cause}") from None
