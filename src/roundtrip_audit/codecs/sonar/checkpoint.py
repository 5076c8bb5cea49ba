"""Reading a SONAR checkpoint, and its architecture from the shapes of its tensors."""

import pickle
import re
from dataclasses import dataclass
from pathlib import Path

import torch

from roundtrip_audit.errors import AuditError

HEAD_WIDTH = 64  # the only size that the tensors' shapes don't give
LEGACY_NAMES = {
    r"^embed_tokens\.": "{role}_frontend.embed.",
    r"^layers\.": "{role}.layers.",
    r"\.encoder_attn": ".encoder_decoder_attn",
    r"\.out_proj\.": ".output_proj.",
    r"\.fc1\.": ".ffn.inner_proj.",
    r"\.fc2\.": ".ffn.output_proj.",
    r"\.final_layer_norm\.": ".ffn_layer_norm.",
}


@dataclass(frozen=True)
class Architecture:
    vocabulary: int
    width: int
    inner_width: int
    layers: int

    @property
    def heads(self) -> int:
        return self.width // HEAD_WIDTH


def room_for_a_model(dtype: torch.dtype) -> float:
    """The bytes that must be free to load one of SONAR's two models beside the other."""
    return 2e9 * dtype.itemsize  # the decoder has 0.8e9 weights, and its cache may take more


def native_tensors(path: Path) -> dict[str, torch.Tensor]:
    """A checkpoint's memory-mapped tensors, under fairseq2's names even if it has fairseq's."""
    try:
        tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (OSError, RuntimeError, pickle.UnpicklingError, EOFError) as error:
        raise AuditError(f"{path} is not a readable checkpoint: {error}") from None
    for wrapper in ("model", "state_dict"):
        tensors = tensors.get(wrapper, tensors) if isinstance(tensors, dict) else {}
    if "embed_tokens.weight" not in tensors:
        return tensors
    role = "decoder" if any("encoder_attn" in key for key in tensors) else "encoder"
    # fairseq orders the special tokens BOS, PAD, EOS, UNK. The mmap is copy-on-write.
    table = tensors["embed_tokens.weight"].detach()
    table[:4] = table[[1, 3, 0, 2]]
    renamed = {}
    for key, tensor in tensors.items():
        for old, new in LEGACY_NAMES.items():
            key = re.sub(old, new.format(role=role), key)
        if role == "decoder" and key.startswith("layer_norm"):
            key = f"decoder.{key}"
        renamed[key] = tensor
    return renamed


def check_decoder(path: Path, encoder: Path) -> None:
    """Refuse a checkpoint that holds no decoder, or whose sizes differ from the encoder's."""
    shape, other = architecture_of(path), architecture_of(encoder)
    if not any(key.startswith("decoder.") for key in native_tensors(path)):
        raise AuditError(f"sonar.decoder: {path} holds an encoder, not a decoder")
    if (shape.width, shape.vocabulary) != (other.width, other.vocabulary):
        raise AuditError(
            f"sonar.decoder: {path} has {shape.width} dimensions and {shape.vocabulary} tokens, "
            f"and the encoder {other.width} and {other.vocabulary}; they don't belong together"
        )


def architecture_of(path: Path) -> Architecture:
    tensors = native_tensors(path)
    embedding = [t for k, t in tensors.items() if re.search(r"embed(_tokens)?\.weight$", k)]
    inner = [t for k, t in tensors.items() if re.search(r"(inner_proj|fc1)\.weight$", k)]
    if not embedding or not inner:
        raise AuditError(f"{path} does not hold a SONAR text encoder or decoder")
    vocabulary, width = embedding[0].shape
    return Architecture(vocabulary, width, len(inner[0]), len(inner))
