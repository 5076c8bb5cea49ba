"""Any Transformers encoder, mean-pooled into one vector a text."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModel

from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.loading import literal_tokenizer, pick_device, pretrained
from roundtrip_audit.readers.vectors import Vectors


class SentenceEncoder:
    def __init__(self, name: str, device: str) -> None:
        self.tokenizer = literal_tokenizer(name)
        self.model = pretrained(AutoModel.from_pretrained, name).to(pick_device(device)).eval()

    def __call__(self, texts: Sequence[str]) -> Vectors:
        return np.array(in_batches(self._encode, texts, 64, "Encoding"), np.float32)

    @torch.inference_mode()
    def _encode(self, texts: list[str]) -> Vectors:
        inputs = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        states = self.model(**inputs.to(self.model.device)).last_hidden_state
        mask = inputs.attention_mask.unsqueeze(-1)  # (batch, tokens, 1)
        return ((states * mask).sum(1) / mask.sum(1)).cpu().numpy()
