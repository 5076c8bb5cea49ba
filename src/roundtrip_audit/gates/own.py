"""A user's own gate. For an answer, the context stands in place of the original."""

from collections.abc import Sequence

from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Case, Score
from roundtrip_audit.plugins.function import OwnFunction
from roundtrip_audit.plugins.parts import files_used, fingerprint, short_name, shown_name
from roundtrip_audit.plugins.released_code import released_fingerprint
from roundtrip_audit.plugins.usage import watched
from roundtrip_audit.records import Json, Texts, digest


class OwnGate:
    def __init__(self, name: str, config: Config, kind: str) -> None:
        watched(config.watch)  # so that the gate is loaded anew if one of these has changed
        self.name, self.code = name, fingerprint(name)
        self.function = OwnFunction(name, "gate")
        self.signals = self.function.signals

    @property
    def identity(self) -> Json:
        """The gate's name, and a digest of every file that it has used so far."""
        hashes = sorted(files_used(self.name).values())
        code = digest(short_name(self.name), hashes) if hashes else self.code
        return {"own": shown_name(self.name), "code": code}

    @property
    def released_identity(self) -> Json:
        """The identity that release c17fa28 saved with a threshold."""
        return self.identity | {"code": released_fingerprint(self.name)[0]}

    def score(self, cases: Sequence[Case]) -> list[Score]:
        batches = self.function.answers([Texts(case.source, case.output) for case in cases])
        return [
            Score(self.function.number(value, pair)) for batch in batches for pair, value in batch
        ]


open_gate = OwnGate
