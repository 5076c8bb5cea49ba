"""An NLI cross-encoder."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize
from transformers import AutoModelForSequenceClassification

from roundtrip_audit.errors import AuditError
from roundtrip_audit.models import deberta
from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.devices import CPU, after_trial, free_memory, inference
from roundtrip_audit.models.loading import dtype_for, literal_tokenizer, pick_device, pretrained
from roundtrip_audit.records import Piece, Reading

MAX_TOKENS = 512
# Far more than MAX_TOKENS take. The tokenizer's own truncation of two long texts is quadratic.
MAX_CHARACTERS = 20 * MAX_TOKENS
BATCH_SIZE = 16
PADDED_STEP = 64  # another value would change the padding, and so a score's last digit
# Off the CPU, a batch has a token for each megabyte that is free, of which it needs about a third.
BYTES_A_TOKEN, MOST_BATCH_TOKENS = 10**6, 16_384
TOKENS_A_SHORT_PAIR = 32
DEPTHS = (1 / 4, 1 / 2, 2 / 3, 5 / 6, 23 / 24)  # layers whose states are kept, by relative depth
HALFWAY = DEPTHS.index(1 / 2)
CLASSES = ("entailment", "neutral", "contradiction")
TRIAL_PAIRS = [  # of unequal lengths, so that one is padded
    ("The harbour was closed.", "The harbour was open."),
    ("In 1987 Dr. Okafor did not sell her 42 paintings to the museum.", "Okafor had paintings."),
]


def open_classifier(name: str) -> Any:
    return pretrained(AutoModelForSequenceClassification.from_pretrained, name, dtype="auto")


class NliModel:
    def __init__(
        self, name: str, precision: str, device: str, activity: str = "", model: Any = None
    ) -> None:
        """Load the named classifier, unless it is passed as `model`, which is changed in place."""
        self.activity = activity  # names the progress bar, if there is to be one
        self.tokenizer = literal_tokenizer(name)
        # Padding waits until pairs are batched by length, which Transformers would advise against.
        self.tokenizer.deprecation_warnings["Asking-to-pad-a-fast-tokenizer"] = True
        model = model or open_classifier(name)
        columns = {label.lower(): index for index, label in model.config.id2label.items()}
        if set(columns) != set(CLASSES):
            raise AuditError(f"{name} is not an NLI model: its labels are {', '.join(columns)}")
        self.columns = [columns[label] for label in CLASSES]
        self.depths = [int(share * model.config.num_hidden_layers) for share in DEPTHS]
        self.model: Any
        self.device = after_trial(name, pick_device(device), device, partial(self._trial, model))
        if precision == "int8" and not deberta.supports(model.config, self.device):
            precision = "fp32"
        self.precision = precision  # the one that runs
        if precision == "int8":
            self.model = deberta.Int8Deberta(model, self.depths)
        else:
            self.model = model.to(self.device, dtype_for(name, model.config, precision)).eval()
        # A batch counts pairs on the CPU, and tokens elsewhere.
        # A step is the fewest pairs that are worth reading at once.
        if self.device != CPU:
            free = free_memory(self.device)
            self.batch = min(max(free // BYTES_A_TOKEN, MAX_TOKENS), MOST_BATCH_TOKENS)
            self.step = self.batch // TOKENS_A_SHORT_PAIR
        elif precision == "int8":
            self.batch = self.step = BATCH_SIZE * torch.get_num_threads()
        else:
            self.batch, self.step = BATCH_SIZE, PADDED_STEP

    def _trial(self, model: Any, device: torch.device) -> list[Tensor]:
        """Give the log-odds and states of a few pairs, read in fp32 on this device."""
        self.model = deepcopy(model).to(device, torch.float32).eval()
        encoded = [self.tokenizer(*pair) for pair in TRIAL_PAIRS]
        readings = self._read(encoded, self.tokenizer.is_fast)
        self.model = None  # frees the copy
        odds = torch.tensor([(each.doubt, each.contradiction) for each in readings])
        return [odds, *(each.states.cpu().float() for each in readings if each.states is not None)]

    def read(self, pairs: Sequence[tuple[str, str]], pieces: bool = False) -> list[Reading]:
        """Read each (premise, hypothesis). With `pieces`, also describe their tokens."""
        cut = ([text[:MAX_CHARACTERS] for text in pair] for pair in pairs)
        encoded = [self.tokenizer(*pair, truncation=True, max_length=MAX_TOKENS) for pair in cut]
        read = partial(self._read, pieces=pieces and self.tokenizer.is_fast)
        size, by_length = self.batch, self.device != CPU
        return in_batches(read, encoded, size, self.activity, lambda e: len(e.input_ids), by_length)

    @torch.inference_mode()
    def _read(self, encoded: list[Any], pieces: bool) -> list[Reading]:
        logits, states = zip(*self._run(encoded, pieces), strict=True)
        described = _pieces(encoded, states) if pieces else [()] * len(encoded)
        readings = []
        for row, its_pieces in zip(torch.stack(logits).float().tolist(), described, strict=True):
            entailed, neutral, contrary = (row[column] for column in self.columns)
            doubt = float(np.logaddexp(neutral, contrary) - entailed)
            alone = float(contrary - np.logaddexp(neutral, entailed))
            readings.append(Reading(doubt, contrary - entailed, alone, *its_pieces))
        return readings

    def _run(self, encoded: list[Any], states: bool) -> Iterable[tuple[Tensor, Any]]:
        """Give each pair's logits, and if wanted its states as (token, depth, width)."""
        if isinstance(self.model, deberta.Int8Deberta):
            return self.model.run([row.input_ids for row in encoded])
        inputs = self.tokenizer.pad(encoded, padding_side="right", return_tensors="pt")
        with inference():
            output = self.model(**inputs.to(self.model.device), output_hidden_states=states)
        layers = output.get("hidden_states") or output.get("encoder_hidden_states")
        kept = torch.stack([layers[depth] for depth in self.depths], 2) if layers else ()
        return zip_longest(output.logits, kept)


def _pieces(encoded: list[Any], states: Sequence[Tensor]) -> list[tuple[Any, ...]]:
    """Give each pair's two lists of tokens, and the states that a `Reading` keeps on the device."""
    sides = [row.sequence_ids() for row in encoded]
    kept = [[0, *(index for index, side in enumerate(row) if side is not None)] for row in sides]
    places = torch.tensor([*chain(*kept)], device=states[0].device).split([*map(len, kept)])
    nearest = iter(torch.cat([*map(_nearest, sides, states)]).tolist())
    described: list[tuple[Any, ...]] = []
    for row, its_sides, its_states, its_places in zip(encoded, sides, states, places, strict=True):
        likeness = islice(nearest, len(its_sides))
        tokens = list(zip(its_sides, row.encodings[0].offsets, likeness, strict=True))
        texts = (
            tuple(Piece(a, b, 1 - like) for side, (a, b), like in tokens if side == wanted)
            for wanted in (0, 1)
        )
        described.append((*texts, its_states[its_places].half()))
    return described


def _nearest(sides: list[int | None], states: Tensor) -> Tensor:
    """Give each token's greatest cosine with a token of the other text."""
    split = max((index + 1 for index, side in enumerate(sides) if side == 0), default=1)
    unit = normalize(states[: len(sides), HALFWAY].float(), dim=1)
    likeness = unit[:split] @ unit[split:].T
    return torch.cat([likeness.amax(1), likeness.amax(0)])
