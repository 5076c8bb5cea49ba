"""SONAR's tokenizer, from its SentencePiece file alone."""

from collections.abc import Sequence
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from roundtrip_audit.codecs.protocol import Tokenized
from roundtrip_audit.errors import AuditError

ENCODER_POSITIONS = 514


class SonarTokenizer:
    def __init__(self, path: Path) -> None:
        try:
            self.pieces = SentencePieceProcessor(model_file=str(path))
        except (OSError, RuntimeError) as error:
            raise AuditError(f"{path} is not a SentencePiece model: {error}") from None

    def count(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self.pieces.encode(list(texts))))

    def inspect(self, texts: Sequence[str]) -> list[Tokenized]:
        return [
            Tokenized(
                tokens=len(ids),
                unknown=ids.count(self.pieces.unk_id()),
                cut=len(ids) + 2 > ENCODER_POSITIONS,  # the language tag and the end marker
                reachable=self.pieces.decode(ids),
            )
            for ids in self.pieces.encode(list(texts))
        ]
