"""The whole round trip (encode, greedy, nucleus, re-encode), by our engine and by sonar-space."""

import os
import resource
import sys
import time
from statistics import fmean

import numpy as np
import torch

from roundtrip_audit.codecs.sonar.native.engine import NativeEngine
from roundtrip_audit.codecs.sonar.native.model import Decoder
from roundtrip_audit.codecs.sonar.reference import ReferenceEngine
from roundtrip_audit.codecs.sonar.tokenizer import EOS
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.sonar_files import weight_paths
from roundtrip_audit.models.loading import DTYPES

DEVICE = torch.device(os.environ.get("DEVICE", "cpu"))
ENCODER_BATCHES, DECODER_BATCHES = (16, 64), (32, 64, 256)
if DEVICE.type != "cpu":  # where sonar-space is quickest in far larger batches
    ENCODER_BATCHES, DECODER_BATCHES = (64, 256, 1500), (256, 1500)


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start


def peak_gb():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def native(checkpoint, texts, decoding, precision, **shortcuts):
    """Returns its greedy texts and the like, and its figures."""
    loading = []

    class Timed(NativeEngine):
        def load(self, *arguments, **options):
            model, seconds = timed(super().load, *arguments, **options)
            loading.append(seconds)
            return model

    engine = Timed(weight_paths(checkpoint), DEVICE, DTYPES[precision], **shortcuts)
    vectors, encode = timed(engine.encode, texts, ENGLISH)
    outputs, decode = timed(engine.decode, texts, vectors, ENGLISH, decoding)
    again = [row.text for rows in outputs.values() for row in rows]
    again = sorted({*again} - {*texts}) if engine.sharing else again
    _, re_encode = timed(engine.encode, again, ENGLISH)
    seconds = np.subtract((encode, decode, re_encode), loading).tolist()
    greedy = outputs["greedy"]
    figures = {
        "seconds": dict(zip(("encode", "decode", "re_encode"), seconds, strict=True)),
        "load_seconds": sum(loading),
        "peak_gb": peak_gb(),
        "exact_share": fmean(row.text == text for row, text in zip(greedy, texts, strict=True)),
        "cut_share": fmean(row.cut for row in greedy),
        "mean_top_token_probability": fmean(
            np.exp([p for row in greedy for p in row.log_probabilities])
        ),
    }
    lengths = {
        "source_lengths": list(map(len, engine.tokenizer.source_ids(texts, ENGLISH))),
        "output_lengths": {way: [row.tokens + 1 for row in rows] for way, rows in outputs.items()},
        "re_encode_lengths": list(map(len, engine.tokenizer.source_ids(again, ENGLISH))),
    }
    found = {"greedy": [row.text for row in greedy], "lengths": lengths}
    if precision == "int8" and not shortcuts:
        found["nearest_ties"] = nearest_ties(engine, vectors, greedy)
    return found, figures


@torch.inference_mode()
def nearest_ties(engine, vectors, outputs):
    """For each output, the least gap between the best two logits at any of its steps."""
    decoder, gaps = engine.load(Decoder, "decoder", screened=True), []
    for vector, output in zip(vectors, outputs, strict=True):
        feed = [EOS, engine.tokenizer.language_id(ENGLISH), *output.ids]
        states = decoder.read(torch.from_numpy(vector[None]), [feed])
        best, second = decoder.logits(states[1:]).topk(2).values.T
        gaps.append((best - second).min().item())
    return gaps


def sonar_space(checkpoint, texts, decoding, precision):
    """Its public pipelines, on sentences sorted by length, each at the best batch size tried."""
    engine = ReferenceEngine(weight_paths(checkpoint), DEVICE, DTYPES[precision], None)
    from fairseq2.generation.sampling import TopKSampler, TopPSampler
    from sonar.inference_pipelines import text as pipelines

    model, load_encoder = timed(engine.load, "encoder")
    encode = pipelines.TextToEmbeddingModelPipeline(model, engine.tokenizer, DEVICE).predict
    sizes = {min(size, len(texts)) for size in ENCODER_BATCHES}
    trials = {size: timed(encode, texts, ENGLISH, size) for size in sorted(sizes)}
    encoder_batch = min(trials, key=lambda size: trials[size][1])
    vectors, encode_seconds = trials[encoder_batch]

    model, load_decoder = timed(engine.load, "decoder")
    pipeline = pipelines.EmbeddingToTextModelPipeline(model, engine.tokenizer, DEVICE)

    def decode(size, tokens, sampler, temperature=1):
        options = {"sampler": sampler, "temperature": temperature, "max_gen_len": (0, tokens + 1)}
        return timed(pipeline.predict, vectors, ENGLISH, batch_size=size, **options)

    decoder_batch, *others = sizes = sorted({min(size, len(texts)) for size in DECODER_BATCHES})
    if others:
        decoder_batch = min(sizes, key=lambda size: decode(size, 3, TopKSampler(1))[1])
    limit, sampler = decoding.max_tokens, TopPSampler(decoding.top_p)
    greedy, greedy_seconds = decode(decoder_batch, limit, TopKSampler(1))
    sampled, nucleus_seconds = decode(decoder_batch, limit, sampler, decoding.temperature)
    _, re_encode = timed(encode, greedy + sampled, ENGLISH, encoder_batch)
    return {"greedy": greedy}, {
        "seconds": {
            "encode": encode_seconds,
            "greedy": greedy_seconds,
            "nucleus": nucleus_seconds,
            "re_encode": re_encode,
        },
        "load_seconds": load_encoder + load_decoder,
        "batch_sizes": {"encoder": encoder_batch, "decoder": decoder_batch},
    }
