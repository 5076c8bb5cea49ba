"""What a user of sonar-space would write in place of the round-trip job.

    python benchmarks/plain_script.py WEIGHTS TEXTS OUTPUT [DEVICE]

It loads, encodes, decodes greedily and by nucleus sampling, and encodes again. It scores nothing.
"""

import json
import sys
from pathlib import Path

import soundfile  # noqa: F401  (its wheel brings the libsndfile that fairseq2 needs)
import torch
from fairseq2.generation.sampling import TopKSampler, TopPSampler
from fairseq2.models.nllb import NllbTokenizerConfig, load_nllb_tokenizer
from sonar.inference_pipelines import text as pipelines
from sonar.models.sonar_text import get_sonar_text_decoder_hub, get_sonar_text_encoder_hub

from roundtrip_audit.config.languages import ENGLISH, LANGUAGES

BATCH_SIZE = 32
MAX_TOKENS, TOP_P, TEMPERATURE = 128, 0.9, 0.6  # a study's defaults


def main(weights, texts_file, output, device="cpu"):
    def load(hub, name):
        basic = hub.get_arch_config("basic")
        return hub.load_custom_model(Path(weights, name), basic, device=device, mmap=True)

    def decode(sampler, temperature):
        options = {"temperature": temperature, "max_gen_len": (0, MAX_TOKENS + 1)}
        return decoder.predict(vectors, ENGLISH, batch_size=BATCH_SIZE, sampler=sampler, **options)

    device, texts = torch.device(device), Path(texts_file).read_text().splitlines()
    tokenizer = load_nllb_tokenizer(
        Path(weights, "sentencepiece.source.256000.model"),
        NllbTokenizerConfig(langs=LANGUAGES, default_lang=ENGLISH),
    )
    encoder = load(get_sonar_text_encoder_hub(), "sonar_text_encoder.pt")
    encoder = pipelines.TextToEmbeddingModelPipeline(encoder, tokenizer, device)
    decoder = load(get_sonar_text_decoder_hub(), "sonar_text_decoder.pt")
    decoder = pipelines.EmbeddingToTextModelPipeline(decoder, tokenizer, device)

    vectors = encoder.predict(texts, ENGLISH, BATCH_SIZE)
    greedy, sampled = decode(TopKSampler(1), 1), decode(TopPSampler(TOP_P), TEMPERATURE)
    again = encoder.predict(greedy + sampled, ENGLISH, BATCH_SIZE)
    cosines = torch.cosine_similarity(vectors.repeat(2, 1), again).tolist()
    Path(output).write_text(json.dumps({"greedy": greedy, "nucleus": sampled, "cosines": cosines}))


if __name__ == "__main__":
    main(*sys.argv[1:])
