"""A gate plugin: the user's own function. For an answer, the context is passed as the original."""

from collections.abc import Sequence

from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Case, Gate, Score
from roundtrip_audit.plugins.function import OwnFunction
from roundtrip_audit.plugins.parts import fingerprint, shown_name
from roundtrip_audit.plugins.watch import watched_files
from roundtrip_audit.records import Json, Texts, digest
from roundtrip_audit.store.hashing import file_sha256


def open_gate(name: str, config: Config, kind: str) -> Gate:
    identity: Json = {"own": shown_name(name), "code": fingerprint(name)}
    if config.watch:  # a saved threshold holds only for the weights that it was set with
        identity["watched"] = digest(sorted(map(file_sha256, watched_files(config.watch))))
    function = OwnFunction(name, "gate")

    def score(cases: Sequence[Case]) -> list[Score]:
        batches = function.answers([Texts(case.source, case.output) for case in cases])
        return [Score(function.number(value, pair)) for batch in batches for pair, value in batch]

    return Gate(score, function.signals, identity)
