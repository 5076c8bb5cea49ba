"""A gate that scores the probability that an extractive QA model gives to other answers."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForQuestionAnswering

from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Case, Gate, Score
from roundtrip_audit.gates.windows import windowed_gate
from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.loading import dtype_for, literal_tokenizer, pick_device, pretrained
from roundtrip_audit.text.answers import overlap

SPANS = 30
LONGEST_SPAN = 40  # tokens


def open_gate(name: str, config: Config, kind: str) -> Gate:
    reader = config.detectors.reader_model
    tokenizer = literal_tokenizer(reader)
    model = pretrained(AutoModelForQuestionAnswering.from_pretrained, reader)
    dtype = dtype_for(reader, model.config, config.detectors.precision)
    model.to(pick_device(config.device), dtype).eval()

    @torch.inference_mode()
    def read(cases: list[Case]) -> list[Score]:
        texts = [(case.question, case.source) for case in cases]
        inputs = tokenizer(texts, padding=True, return_tensors="pt")
        output = model(**inputs.to(model.device))
        spans = output.start_logits.float()[:, :, None] + output.end_logits.float()[:, None]
        return list(map(_disbelief, cases, inputs.encodings, spans.cpu()))

    def score(cases: Sequence[Case]) -> list[Score]:
        return in_batches(read, cases, 8, "Reading", lambda case: len(case.source))

    return windowed_gate(reader, tokenizer, score, [reader])


def _disbelief(case: Case, encoding: Any, logits: Tensor) -> Score:
    """Score an answer by the spans' `logits`, (start, end). Span (0, 0) means "no answer"."""
    inside = torch.tensor([part == 1 for part in encoding.sequence_ids])
    allowed = (inside[:, None] & inside).triu().tril(LONGEST_SPAN)
    allowed[0, 0] = True
    beliefs, places = logits.masked_fill(~allowed, -torch.inf).flatten().softmax(0).topk(SPANS)
    answers = [
        case.source[encoding.offsets[start][0] : encoding.offsets[end][1]] if start else ""
        for start, end in (divmod(place, len(logits)) for place in places.tolist())
    ]
    agreement = [overlap(answer, case.output) for answer in answers]
    reason = f"the reader's answer: {answers[0]}" if answers[0] else "the reader finds no answer"
    return Score(max(1 - float(beliefs @ torch.tensor(agreement)), 0), reason)
