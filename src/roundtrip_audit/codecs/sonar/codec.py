"""SONAR as a codec."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from roundtrip_audit.codecs.protocol import Decoded, KnownScores, TokenScore
from roundtrip_audit.codecs.sonar.tokenizer import DECODER_POSITIONS, EOS, SonarTokenizer
from roundtrip_audit.config.codecs import SonarSettings
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.sonar_files import FINETUNED, stock_files
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.cache import model_cache
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Json, digest
from roundtrip_audit.stats.shapes import Estimate
from roundtrip_audit.store.artifacts import read_artifact
from roundtrip_audit.store.hashing import file_sha256

if TYPE_CHECKING:
    from roundtrip_audit.codecs.sonar.engines import Engine

PRECISION_SAMPLE = 100  # sentences

log = logging.getLogger(__name__)


class SonarCodec:
    def __init__(self, config: Config) -> None:
        from roundtrip_audit.codecs.sonar.engines import open_engine, place_engine
        from roundtrip_audit.models.int8 import has_onednn
        from roundtrip_audit.models.loading import DTYPES

        self.config, self.language, settings = config, config.assumed_language, config.sonar
        self.decoding = config.decoding
        self.weights = read_artifact(config.layout.weights, "weights")
        paths = settings.paths
        if {role: file_sha256(path) for role, path in paths.items()} != self.weights["sha256"]:
            raise AuditError(f"These SONAR weights are not those of the run in {config.out}")
        name = self.weights["engine"]["name"]
        self.shares_random_stream = name == "sonar-space"
        trials = self.weights["device_trials"]
        self.placement, _ = place_engine(name, paths, config.device, trials)
        device, self.precision = self.placement.device, settings.precision
        if self.precision == "int8" and not (name == "native" and has_onednn(device)):
            log.warning("int8 needs the native engine on an x86 CPU, so SONAR runs in fp32")
            self.precision = "fp32"
        self._engine_in = partial(open_engine, name, paths, device, batch_size=settings.batch_size)
        self.engine = self._engine_in(dtype=DTYPES[self.precision])

    def describe(self) -> Json:
        weights, sonar = self.weights, self.config.sonar
        running = {"precision": self.precision, "batch_size": sonar.batch_size}
        whose = name_weights(weights, sonar)
        return {
            "name": "sonar",
            "summary": f"SONAR with {whose}, through the {weights['engine']['name']} engine",
            "revisions": weights["sha256"],
            "engine": weights["engine"],
            "self_check": weights["self_check"],
            "settings": running | self.placement.describe(),
        }

    def against_fp32(self, texts: Sequence[str]) -> Estimate | None:
        """The share of sampled texts whose greedy output differs from that in fp32."""
        if self.precision == "fp32":
            return None
        from roundtrip_audit.stats.intervals import simple_share

        sample, language = sorted(set(texts), key=digest)[:PRECISION_SAMPLE], self.language
        greedy = self.decoding.model_copy(update={"strategies": ["greedy"]})

        def returned(engine: "Engine") -> list[str]:
            outputs = engine.decode(sample, engine.encode(sample, language), language, greedy)
            return [output.text for output in outputs["greedy"]]

        ours = returned(self.engine)
        with model_cache():  # so that the fp32 models stay out of the outer model cache
            exact = returned(self._engine_in())
        return simple_share([one != other for one, other in zip(ours, exact, strict=True)])

    def encode(self, texts: Sequence[str]) -> Vectors:
        return self.engine.encode(texts, self.language)

    def decode(self, texts: Sequence[str], vectors: Vectors) -> dict[str, list[Decoded]]:
        return self.engine.decode(texts, vectors, self.language, self.decoding)

    def decode_and_score(
        self, texts: Sequence[str], vectors: Vectors
    ) -> tuple[dict[str, list[Decoded]], KnownScores]:
        known: KnownScores = {}
        return self.engine.decode(texts, vectors, self.language, self.decoding, known), known

    def score(
        self, texts: Sequence[str | tuple[int, ...]], vectors: Vectors
    ) -> list[list[TokenScore]]:
        """Each text's token scores from the language tag on, as in beam search; [] if too long."""
        tokenizer = open_tokenizer(self.config)
        prompt = EOS, tokenizer.language_id(self.language)
        spelt = (tokenizer.ids([text])[0] if isinstance(text, str) else text for text in texts)
        sequences = [[*prompt, *ids, EOS] for ids in spelt]
        fitting = [at for at, ids in enumerate(sequences) if len(ids) <= DECODER_POSITIONS]
        ratings = self.engine.score([sequences[at] for at in fitting], vectors[fitting])
        scores: list[list[TokenScore]] = [[] for _ in texts]
        for at, rated in zip(fitting, ratings, strict=True):
            scores[at] = tokenizer.scores(sequences[at][1:], rated)
        return scores


def name_weights(record: Json, settings: SonarSettings) -> str:
    """Name the weights for the report, claiming no more than the checks showed."""
    # The basic decoder has no published hash, and a fine-tuned one may give the known answers.
    official, passed = record["official"], record["self_check"]["status"] == "passed"
    if not settings.decoder and not official:
        return "local weights that are not Meta's"
    if passed and not settings.weights:
        return "Meta's weights"
    encoder = "Meta's encoder" if official else "a local encoder that is not Meta's"
    file = settings.paths["decoder"].name
    standing = "gives Meta's known answers" if passed else "not shown to be Meta's"
    if (sha256 := record["sha256"]["decoder"]) == stock_files(FINETUNED)["decoder"].sha256:
        standing = "that of Meta's fine-tuned decoder"
    return f"{encoder} and the decoder {file} (SHA-256 {sha256[:12]}, {standing})"


def open_tokenizer(config: Config) -> SonarTokenizer:
    return SonarTokenizer(config.sonar.paths["tokenizer"])


open_codec = SonarCodec
