"""An NLI cross-encoder."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.embedded.signals import Reading
from roundtrip_audit.models import DTYPES, batches_by_length, pick_device, pretrained

MAX_TOKENS = 512
BATCH_SIZE = 16
CLASSES = ("entailment", "neutral", "contradiction")


class NliModel:
    def __init__(self, name: str, precision: str, device: str, activity: str = "") -> None:
        self.activity = activity  # names the progress bar, if there is to be one
        self.tokenizer = pretrained(AutoTokenizer.from_pretrained, name)
        model = pretrained(AutoModelForSequenceClassification.from_pretrained, name)
        self.model = model.to(pick_device(device), DTYPES[precision]).eval()
        columns = {label.lower(): index for index, label in model.config.id2label.items()}
        if set(columns) != set(CLASSES):
            raise AuditError(f"{name} is not an NLI model: its labels are {', '.join(columns)}")
        self.columns = [columns[label] for label in CLASSES]

    @torch.inference_mode()
    def read(self, pairs: Sequence[tuple[str, str]]) -> list[Reading]:
        """Each pair is (premise, hypothesis)."""
        encoded = [self.tokenizer(*pair, truncation=True, max_length=MAX_TOKENS) for pair in pairs]
        lengths = np.array([len(row.input_ids) for row in encoded])
        logits = np.zeros((len(pairs), len(CLASSES)))
        for batch in batches_by_length(lengths.tolist(), BATCH_SIZE, self.activity):
            with batch:
                inputs = self.tokenizer.pad(
                    [encoded[index] for index in batch], return_tensors="pt"
                )
                scores = self.model(**inputs.to(self.model.device)).logits
                logits[batch] = scores[:, self.columns].float().cpu().numpy()
        cuts = (lengths >= MAX_TOKENS).tolist()
        return [
            Reading(
                doubt=float(np.logaddexp(neutral, contrary) - entailed),
                contradiction=contrary - entailed,
                cut=cut,
                contradiction_alone=float(contrary - np.logaddexp(neutral, entailed)),
            )
            for (entailed, neutral, contrary), cut in zip(logits.tolist(), cuts, strict=True)
        ]
