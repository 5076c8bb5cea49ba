"""Any Transformers encoder, mean-pooled into one vector a text."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from roundtrip_audit.codecs.protocol import Vectors
from roundtrip_audit.models import batches_by_length, pick_device, pretrained


class SentenceEncoder:
    def __init__(self, name: str, device: str) -> None:
        self.tokenizer = pretrained(AutoTokenizer.from_pretrained, name)
        self.model = pretrained(AutoModel.from_pretrained, name).to(pick_device(device)).eval()

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> Vectors:
        vectors = np.zeros((len(texts), self.model.config.hidden_size), np.float32)
        for batch in batches_by_length(list(map(len, texts)), 64, "Encoding"):
            with batch:
                chosen = [texts[index] for index in batch]
                inputs = self.tokenizer(chosen, padding=True, truncation=True, return_tensors="pt")
                states = self.model(**inputs.to(self.model.device)).last_hidden_state
                mask = inputs.attention_mask.unsqueeze(-1)  # (batch, tokens, 1)
                vectors[batch] = ((states * mask).sum(1) / mask.sum(1)).cpu()
        return vectors
