"""Chat models that are small enough for tests."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

TRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct"


def untrained(folder, architecture="llama", **options):
    tokenizer = AutoTokenizer.from_pretrained(TRAINED)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "head_dim": 16}
    config = AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        num_attention_heads=2,
        num_key_value_heads=1,
        pad_token_id=0,
        initializer_range=0.3,
        **sizes | options,
    )
    torch.manual_seed(3)  # these weights happen to doubt the planted errors, so they get a scale
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
