"""An NLI cross-encoder."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from roundtrip_audit.errors import AuditError
from roundtrip_audit.models import deberta
from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.devices import CPU, after_failure, fault_of
from roundtrip_audit.models.loading import dtype_for, pick_device, pretrained
from roundtrip_audit.records import Piece, Reading

MAX_TOKENS = 512
# Well over that many tokens. The tokenizer's own truncation of two long texts is quadratic.
MAX_CHARACTERS = 20 * MAX_TOKENS
BATCH_SIZE = 16
PADDED_STEP = 64  # another would pad the batches otherwise, and move a score's last digit
DEPTHS = (1 / 4, 1 / 2, 2 / 3, 5 / 6, 23 / 24)  # how far up the model its states are kept
HALFWAY = DEPTHS.index(1 / 2)
CLASSES = ("entailment", "neutral", "contradiction")
TRIAL_PAIRS = [  # of unequal lengths, so that one is padded
    ("The harbour was closed.", "The harbour was open."),
    ("In 1987 Dr. Okafor did not sell her 42 paintings to the museum.", "Okafor had paintings."),
]


class NliModel:
    def __init__(self, name: str, precision: str, device: str, activity: str = "") -> None:
        self.activity = activity  # names the progress bar, if there is to be one
        self.tokenizer = pretrained(AutoTokenizer.from_pretrained, name)
        # Padding waits until pairs are batched by length, which Transformers would advise against.
        self.tokenizer.deprecation_warnings["Asking-to-pad-a-fast-tokenizer"] = True
        model = pretrained(AutoModelForSequenceClassification.from_pretrained, name, dtype="auto")
        columns = {label.lower(): index for index, label in model.config.id2label.items()}
        if set(columns) != set(CLASSES):
            raise AuditError(f"{name} is not an NLI model: its labels are {', '.join(columns)}")
        self.columns = [columns[label] for label in CLASSES]
        self.depths = [int(share * model.config.num_hidden_layers) for share in DEPTHS]
        self.model: Any
        target = pick_device(device)
        if target != CPU and (fault := self._trial(model, target)):
            reason = f"{target.type} failed {name}'s trial against the CPU: {fault}"
            target = after_failure(target, device, reason).device
        if precision == "int8" and not deberta.supports(model.config, target):
            precision = "fp32"
        self.precision = precision  # the one that runs
        if precision == "int8":
            self.model = deberta.Int8Deberta(model, self.depths)
        else:
            self.model = model.to(target, dtype_for(name, model.config, precision)).eval()

    def _trial(self, model: Any, device: torch.device) -> str | None:
        """How the model fails on the device in fp32, or differs there from the CPU, if it does."""

        def read_on(where: torch.device) -> list[Tensor]:
            self.model = deepcopy(model).to(where, torch.float32).eval()
            encoded = [self.tokenizer(*pair) for pair in TRIAL_PAIRS]
            readings = list(self._read(encoded, self.tokenizer.is_fast))
            odds = torch.tensor([(each.doubt, each.contradiction) for each in readings])
            return [odds, *(each.states.float() for each in readings if each.states is not None)]

        fault = fault_of(partial(read_on, device), read_on(CPU))
        self.model = None  # frees the copy
        return fault

    @property
    def step(self) -> int:
        """The fewest pairs that are worth reading at once."""
        if isinstance(self.model, deberta.Int8Deberta):
            return BATCH_SIZE * torch.get_num_threads()
        return PADDED_STEP

    def read(self, pairs: Sequence[tuple[str, str]], pieces: bool = False) -> list[Reading]:
        """Read each (premise, hypothesis). With `pieces`, also describe their tokens."""
        cut = ([text[:MAX_CHARACTERS] for text in pair] for pair in pairs)
        encoded = [self.tokenizer(*pair, truncation=True, max_length=MAX_TOKENS) for pair in cut]
        read = partial(self._read, pieces=pieces and self.tokenizer.is_fast)
        size = self.step if isinstance(self.model, deberta.Int8Deberta) else BATCH_SIZE
        return in_batches(read, encoded, size, self.activity, lambda e: len(e.input_ids))

    @torch.inference_mode()
    def _read(self, encoded: list[Any], pieces: bool) -> Iterator[Reading]:
        for row, (logits, states) in zip(encoded, self._run(encoded, pieces), strict=True):
            entailed, neutral, contrary = logits[self.columns].float().tolist()
            yield Reading(
                float(np.logaddexp(neutral, contrary) - entailed),
                contrary - entailed,
                float(contrary - np.logaddexp(neutral, entailed)),
                *(_pieces(row, states) if pieces else ()),
            )

    def _run(self, encoded: list[Any], states: bool) -> Iterable[tuple[Tensor, Any]]:
        """Give each pair's logits, and if wanted its states as (token, depth, width)."""
        if isinstance(self.model, deberta.Int8Deberta):
            return self.model.run([row.input_ids for row in encoded])
        inputs = self.tokenizer.pad(encoded, padding_side="right", return_tensors="pt")
        output = self.model(**inputs.to(self.model.device), output_hidden_states=states)
        layers = output.get("hidden_states") or output.get("encoder_hidden_states")
        kept = torch.stack([layers[depth] for depth in self.depths], 2) if layers else ()
        return zip_longest(output.logits, kept)


def _pieces(encoded: Any, states: Tensor) -> tuple[tuple[Piece, ...], tuple[Piece, ...], Tensor]:
    """Give the tokens of each text, and the states that a `Reading` keeps."""
    sides = encoded.sequence_ids()
    split = max((index + 1 for index, side in enumerate(sides) if side == 0), default=1)
    unit = normalize(states[: len(sides), HALFWAY].float(), dim=1)
    likeness = unit[:split] @ unit[split:].T
    nearest = torch.cat([likeness.amax(1), likeness.amax(0)]).tolist()
    tokens = list(zip(sides, encoded.encodings[0].offsets, nearest, strict=True))
    premise, hypothesis = (
        tuple(Piece(start, end, 1 - like) for side, (start, end), like in tokens if side == wanted)
        for wanted in (0, 1)
    )
    kept = [0, *(index for index, side in enumerate(sides) if side is not None)]
    return premise, hypothesis, states[kept].to("cpu", torch.half)
