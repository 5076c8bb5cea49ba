"""An append-only record of which predictions came before the first label."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

from roundtrip_audit.predictions.declaration import Prediction
from roundtrip_audit.records import Json
from roundtrip_audit.store.artifacts import append_to_ledger, read_kept_ledger

KIND = "prediction-ledger"


class Ledger:
    """A log of two events: `predictions`, the whole set as it stood, and the first `labels`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.events = read_kept_ledger(path, KIND)

    def record(self, predictions: Sequence[Prediction]) -> None:
        current = {p.digest: p.model_dump(mode="json", exclude_none=True) for p in predictions}
        sets = [event["predictions"] for event in self.events if event["event"] == "predictions"]
        if current != (sets[-1] if sets else {}):
            self._append(event="predictions", predictions=current)

    def record_labels(self, came_with_input: bool = False) -> None:
        if not any(event["event"] == "labels" for event in self.events):
            self._append(event="labels", came_with_input=came_with_input)

    def standing(self, prediction: Prediction) -> str:
        frozen = self._frozen()
        if prediction.digest in frozen:
            return "frozen before the labels"
        if any(earlier["id"] == prediction.id for earlier in frozen.values()):
            return "edited after the labels"
        if any(event.get("came_with_input") for event in self.events):
            return "not frozen: the labels came with the input"
        return "added after the labels"

    def withdrawn(self, predictions: Sequence[Prediction]) -> list[Json]:
        """The frozen predictions that have since left the file, which could flatter the score."""
        kept = {prediction.id for prediction in predictions}
        return [frozen for frozen in self._frozen().values() if frozen["id"] not in kept]

    def _frozen(self) -> dict[str, Json]:
        before = list(takewhile(lambda event: event["event"] != "labels", self.events))
        return before[-1]["predictions"] if before else {}

    def _append(self, **event: object) -> None:
        append_to_ledger(self.path, KIND, time=datetime.now(UTC).isoformat("T", "seconds"), **event)
        self.events.append(event)
