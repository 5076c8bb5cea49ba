"""A sequence-to-sequence or causal language model, behind one small interface."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM

from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.batching import in_batches
from roundtrip_audit.models.loading import dtype_for, literal_tokenizer, pick_device, pretrained
from roundtrip_audit.models.windows import Prompt

BATCH_SIZE = 16
LONGEST_CONTEXT = 2048
SAMPLING = {"do_sample": True, "temperature": 0.7, "top_p": 0.9, "top_k": 0}


@dataclass(frozen=True)
class Generated:
    text: str
    confidence: float  # the geometric mean of its tokens' probabilities
    tokens: int  # read and written


class LanguageModel:
    def __init__(
        self,
        name: str,
        device: str,
        precision: str = "fp32",
        adapter: Path | None = None,
        **loading: Any,
    ) -> None:
        self.name, self.device = name, pick_device(device)
        architecture = pretrained(AutoConfig.from_pretrained, name)
        dtype = dtype_for(name, architecture, precision)
        self.causal = not architecture.is_encoder_decoder
        kind = AutoModelForCausalLM if self.causal else AutoModelForSeq2SeqLM
        self.tokenizer = literal_tokenizer(name)
        model = pretrained(kind.from_pretrained, name, dtype=dtype, **loading)
        if adapter:
            from peft import PeftModel

            model = PeftModel.from_pretrained(model, str(adapter)).merge_and_unload()
        self.model = (model if loading else model.to(self.device)).eval()
        self.limit = min(self.tokenizer.model_max_length, LONGEST_CONTEXT)
        self.end = self.tokenizer.eos_token_id
        self.chat = self.causal and bool(self.tokenizer.chat_template)
        self.opening, self.closing = self._frame()

    def length(self, prompt: Prompt) -> int:
        return len(self._encode(prompt)[0])

    def log_likelihoods(
        self, prompts: Sequence[Prompt], replies: Sequence[str], *, whole: bool = True
    ) -> Tensor:
        """The replies' (prompts, tokens) log-probabilities, 0-padded. `whole` scores EOS too."""
        ids = [self._reply_ids(reply) + ([self.end] if whole else []) for reply in replies]
        targets, present = self._pad(ids, self.end), self._pad([[1] * len(row) for row in ids], 0)
        logits = self._logits(prompts, targets)
        return logits.log_softmax(dim=2).gather(2, targets[:, :, None])[:, :, 0] * present

    @torch.inference_mode()
    def log_odds(self, prompts: Sequence[Prompt], word: str, against: str) -> list[float]:
        """Give the log-odds that each reply starts with `word` rather than with `against`."""
        one, other = self._reply_ids(word)[0], self._reply_ids(against)[0]
        if one == other:
            raise AuditError(f"{self.name} starts {word!r} and {against!r} with the same token")

        def odds(batch: list[Prompt]) -> list[float]:
            logits = self._logits(batch, torch.full((len(batch), 1), one, device=self.device))
            return (logits[:, 0, one] - logits[:, 0, other]).tolist()

        return in_batches(odds, prompts, BATCH_SIZE, "Verifying", _characters)

    @torch.inference_mode()
    def generate(
        self, prompts: Sequence[Prompt], max_tokens: int, seed: int | None = None
    ) -> list[Generated]:
        """Write a reply to each prompt: greedily, or by sampling when there is a seed."""

        def replies(batch: list[Prompt]) -> Iterator[Generated]:
            output = self.model.generate(
                **self._inputs(batch),
                **({"do_sample": False} if seed is None else SAMPLING),
                num_beams=1,
                max_new_tokens=max_tokens,
                pad_token_id=self.end,
                output_logits=True,
                return_dict_in_generate=True,
            )
            written = output.sequences[:, -len(output.logits) :]
            steps = zip(output.logits, written.T, strict=True)
            chosen = torch.cat([s.log_softmax(1).gather(1, t[:, None]) for s, t in steps], dim=1)
            for prompt, ids, logs in zip(batch, written.tolist(), chosen, strict=True):
                count = ids.index(self.end) + 1 if self.end in ids else len(ids)
                text = self.tokenizer.decode(ids[:count], skip_special_tokens=True).strip()
                confidence = logs[:count].mean().exp().item()
                yield Generated(text.split("\n")[0], confidence, self.length(prompt) + count)

        if seed is not None:
            torch.manual_seed(seed)
        return in_batches(replies, prompts, BATCH_SIZE, "Answering", _characters)

    def _logits(self, prompts: Sequence[Prompt], targets: Tensor) -> Tensor:
        """The (prompts, target tokens, vocabulary) logits of the targets, by teacher forcing."""
        inputs = self._inputs(prompts)
        if not self.causal:
            shifted = self.model.prepare_decoder_input_ids_from_labels(targets)
            return self.model(**inputs, decoder_input_ids=shifted, use_cache=False).logits.float()
        mask = torch.cat([inputs["attention_mask"], torch.ones_like(targets[:, :-1])], dim=1)
        return self.model(
            input_ids=torch.cat([inputs["input_ids"], targets[:, :-1]], dim=1),
            attention_mask=mask,
            position_ids=(mask.cumsum(1) - 1).clamp(min=0),  # as `generate` counts them
            logits_to_keep=targets.shape[1],
            use_cache=False,
        ).logits.float()

    def _inputs(self, prompts: Sequence[Prompt]) -> dict[str, Tensor]:
        ids, masks = zip(*map(self._encode, prompts), strict=True)
        return {
            "input_ids": self._pad(ids, self.end, left=self.causal),
            "attention_mask": self._pad(masks, 0, left=self.causal),
        }

    def _encode(self, prompt: Prompt) -> tuple[list[int], list[int]]:
        ids, mask = list(self.opening), [1] * len(self.opening)
        for place, part in enumerate(prompt.parts):
            tokens = self._ids(part)
            ids += tokens
            mask += [int(place not in prompt.hidden)] * len(tokens)
        return ids + self.closing, mask + [1] * len(self.closing)

    def _frame(self) -> tuple[list[int], list[int]]:
        """Find the tokens that go before and after a prompt."""
        if not self.causal:
            return [], [self.end]
        if not self.chat:
            start = self.tokenizer.bos_token_id
            return [] if start is None else [start], self._ids("\nAnswer:")
        turn = [{"role": "user", "content": "\0"}]
        framed = self.tokenizer.apply_chat_template(
            turn, add_generation_prompt=True, tokenize=False
        )
        before, after = framed.split("\0")
        return self._ids(before, markers=True), self._ids(after, markers=True)

    def _reply_ids(self, reply: str) -> list[int]:
        return self._ids(f" {reply}" if self.causal and not self.chat else reply)

    def _ids(self, text: str, markers: bool = False) -> list[int]:
        return self.tokenizer(
            text, add_special_tokens=False, split_special_tokens=not markers, verbose=False
        ).input_ids

    def _pad(self, rows: Sequence[list[int]], value: int, left: bool = False) -> Tensor:
        tensors, side = [torch.tensor(row) for row in rows], "left" if left else "right"
        return torch.nn.utils.rnn.pad_sequence(tensors, True, value, side).to(self.device)


def _characters(prompt: Prompt) -> int:
    return len("".join(prompt.parts))
