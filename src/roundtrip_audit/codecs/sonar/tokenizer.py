"""SONAR's tokenizer, from its SentencePiece file alone."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from roundtrip_audit.codecs.protocol import Tokenized, TokenScore
from roundtrip_audit.config.languages import LANGUAGES
from roundtrip_audit.errors import AuditError

# SONAR puts padding before SentencePiece's own ids, and the languages and 3 data tags after them.
PAD, EOS = 0, 3
DATA_TAGS = 3
ENCODER_POSITIONS, DECODER_POSITIONS = 514, 512

Rating = tuple[float, int]  # a token's log-probability and rank


class SonarTokenizer:
    def __init__(self, path: Path) -> None:
        try:
            self.pieces = SentencePieceProcessor(model_file=str(path))
        except (OSError, RuntimeError) as error:
            raise AuditError(f"{path} is not a SentencePiece model: {error}") from None
        self.size = 1 + len(self.pieces) + len(LANGUAGES) + DATA_TAGS

    def language_id(self, language: str) -> int:
        return 1 + len(self.pieces) + LANGUAGES.index(language)

    def ids(self, texts: Sequence[str]) -> list[list[int]]:
        return [[piece + 1 for piece in pieces] for pieces in self.pieces.encode(list(texts))]

    def source_ids(self, texts: Sequence[str], language: str) -> list[list[int]]:
        tag = self.language_id(language)
        return [[tag, *ids, EOS][:ENCODER_POSITIONS] for ids in self.ids(texts)]

    def text(self, ids: Sequence[int]) -> str:
        return self.pieces.decode([token - 1 for token in ids if PAD < token <= len(self.pieces)])

    def piece(self, token: int) -> str:
        """A token as text, which is empty for a marker or a tag."""
        if token in (PAD, EOS) or token > len(self.pieces):
            return ""
        return self.pieces.id_to_piece(token - 1).replace("\u2581", " ")

    def scores(self, ids: Sequence[int], ratings: Iterable[Rating]) -> list[TokenScore]:
        return [TokenScore(self.piece(id), *one) for id, one in zip(ids, ratings, strict=True)]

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
