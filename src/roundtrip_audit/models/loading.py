"""Loading models from the Hugging Face hub or a folder, onto the right device."""

import re
from collections.abc import Callable
from typing import Any

import torch

from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.devices import cause, place
from roundtrip_audit.models.hub import model_folder

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16, "int8": torch.int8}
T5_FAMILY = ("t5", "mt5", "umt5", "longt5", "switch_transformers")


def pick_device(setting: str) -> torch.device:
    return place(setting).device


def dtype_for(name: str, architecture: Any, precision: str) -> torch.dtype:
    """Give the dtype of a precision, if the model's Transformers `architecture` allows it."""
    if precision == "fp16" and architecture.model_type in T5_FAMILY:
        raise AuditError(
            f"{name} is a T5 model, which overflows in fp16; set its `precision` to bf16 or fp32"
        )
    return DTYPES[precision]


def pretrained(loader: Callable[..., Any], name: str, **options: Any) -> Any:
    """Call a `from_pretrained` on the model's folder, since given a name it always asks the hub."""
    from transformers.utils import logging

    is_light = loader.__qualname__.startswith(("AutoConfig", "AutoTokenizer"))
    folder = model_folder(name, weights=not is_light)
    if not is_light:
        options.setdefault("dtype", torch.float32)  # Transformers 5 would keep that of the file
    # Transformers 5 draws a bar on each load. Its switch also hides downloads, so it is put back.
    had_bars = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        return loader(str(folder), **options)
    except (OSError, ValueError) as error:
        raise AuditError(f"The model {name} can't be loaded: {cause(error)}") from None
    finally:
        if had_bars:
            logging.enable_progress_bar()


def literal_tokenizer(name: str) -> Any:
    """Load a tokenizer that reads "</s>" or "[SEP]" in a text as text, and not as that marker."""
    from tokenizers import Regex, models, pre_tokenizers
    from transformers import AutoTokenizer

    tokenizer = pretrained(AutoTokenizer.from_pretrained, name, split_special_tokens=True)
    backend = getattr(tokenizer, "backend_tokenizer", None)
    if backend and isinstance(backend.model, models.Unigram):
        # Such a vocabulary, as T5's or DeBERTa's, has the markers as pieces too, so each is cut.
        markers = tokenizer.all_special_tokens
        starts = "|".join(f"{re.escape(each[0])}(?={re.escape(each[1:])})" for each in markers)
        steps = backend.pre_tokenizer, pre_tokenizers.Split(Regex(starts), "merged_with_previous")
        backend.pre_tokenizer = pre_tokenizers.Sequence([s for s in steps if s is not None])
    return tokenizer
