"""The round trip's work done by CTranslate2, on random weights of SONAR's shape.

CTranslate2's translator takes tokens, not a vector, so the model is built in two halves. The
encoder stands alone. The decoder sits in a translator whose source is one token and whose own
encoder is one small layer, so it attends to one vector as SONAR's does, and no sentence is encoded
twice. A stock translation model would do more: its decoder attends to every source token.

Random weights never end a sentence, so each row is stopped at the length asked for and leaves its
batch, as it would at an end token. The other differences favour CTranslate2: it tokenizes nothing,
pools nothing and computes no entropy, and its nucleus is drawn from the likeliest
NUCLEUS_CANDIDATES tokens, because its top-p alone sorts the whole vocabulary at every step.
"""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache
from itertools import product
from operator import itemgetter
from pathlib import Path
from statistics import fmean

import ctranslate2
import numpy as np
from ctranslate2 import specs

from roundtrip_audit.config.loading import load_config

TOKENS, WIDTH, INNER, LAYERS, HEADS = 256_206, 1024, 8192, 24, 16
SPECIAL_TOKENS = ["<unk>", "<s>", "</s>"]
COMPUTE_TYPES = {"int8": "int8", "fp32": "float32"}
LAYER_DEVIATION = 0.002  # so small that a token's embedding reaches the last layer and predicts it
LOGIT_GAIN = 0.58  # gives that token a probability near 0.98
ENCODER_BATCH_TOKENS, DECODER_BATCH_ROWS = 512, 256
NUCLEUS_CANDIDATES = 50
DECODING = load_config().decoding
CPUINFO = Path("/proc/cpuinfo")


def build(folder, precision):
    """Writes both halves to `folder / precision`. A finished one is reused."""
    finished = folder / precision / "finished"
    if finished.exists():
        return
    random = np.random.default_rng(0)
    vocabulary = [*SPECIAL_TOKENS, *map(str, range(len(SPECIAL_TOKENS), TOKENS))]

    @cache
    def matrix(rows, columns, deviation):
        levels = random.integers(-127, 128, (rows, columns), np.int8)
        scale = np.full(rows, 127 / 3**0.5 / deviation, np.float32)
        if precision == "int8":
            return {"weight": levels, "weight_scale": scale}
        return {"weight": levels / scale[:, None]}

    encoder = specs.TransformerEncoderModelSpec(specs.TransformerEncoderSpec(LAYERS, HEADS))
    fill(encoder.encoder, matrix, TOKENS, INNER)
    encoder.register_vocabulary(vocabulary)
    encoder.validate()

    translator = specs.TransformerSpec.from_config((1, LAYERS), HEADS)
    fill(translator.encoder, matrix, len(SPECIAL_TOKENS), WIDTH)
    fill(translator.decoder, matrix, TOKENS, INNER)
    translator.decoder.layer_norm.gamma *= LOGIT_GAIN
    translator.decoder.projection.weight = translator.decoder.embeddings.weight
    translator.register_source_vocabulary(SPECIAL_TOKENS)
    translator.register_target_vocabulary(vocabulary)
    translator.validate()
    # `optimize` would tie every pair of equal matrices, and all layers would share one in memory.
    translator.decoder.projection.weight = "decoder/embeddings/weight"

    for name, model in {"encoder": encoder, "decoder": translator}.items():
        (folder / precision / name).mkdir(parents=True, exist_ok=True)
        model.save(str(folder / precision / name))
    finished.touch()


def fill(stack, matrix, tokens, inner):
    is_encoder = isinstance(stack, specs.TransformerEncoderSpec)
    table = stack.embeddings[0] if is_encoder else stack.embeddings
    vars(table).update(matrix(tokens, WIDTH, WIDTH**-0.5))
    norms = [stack.layer_norm]
    for layer in stack.layer:
        linears = [*layer.self_attention.linear, layer.ffn.linear_0, layer.ffn.linear_1]
        shapes = [(3 * WIDTH, WIDTH), (WIDTH, WIDTH), (inner, WIDTH), (WIDTH, inner)]
        norms += [layer.self_attention.layer_norm, layer.ffn.layer_norm]
        if not is_encoder:
            linears += layer.attention.linear
            shapes += [(WIDTH, WIDTH), (2 * WIDTH, WIDTH), (WIDTH, WIDTH)]
            norms.append(layer.attention.layer_norm)
        for linear, shape in zip(linears, shapes, strict=True):
            vars(linear).update(matrix(*shape, LAYER_DEVIATION))
            linear.bias = np.zeros(shape[0], np.float32)
    for norm in norms:
        norm.gamma, norm.beta = np.ones(WIDTH, np.float32), np.zeros(WIDTH, np.float32)


def round_trip(folder, precision, source_lengths, output_lengths, re_encode_lengths, threads):
    """Time the encoding, the decoding and the encoding of the outputs that need it.

    The best of several trials counts: one worker on all threads or a worker on each,
    and the decoder's matrices packed or not. Packing speeds up small batches and slows large ones.
    """

    def best(half, splits, packings, *lengths):
        trials = []
        for workers, packed in product(splits, packings):
            # CTranslate2 reads its environment once, so each trial needs a process of its own.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                setup = (folder, precision, half, threads, workers, packed)
                trials.append(pool.submit(trial, *setup, *lengths).result())
        return min(trials, key=itemgetter("seconds"))

    splits, packings = {1, threads}, (False, True)
    first = best("encoder", splits, (False,), source_lengths)
    decoded = best("decoder", splits, packings, source_lengths, output_lengths)
    again = best("encoder", {first["setup"]["workers"]}, (False,), re_encode_lengths)
    parts = {"encode": first, "decode": decoded, "re_encode": again}
    return {
        "seconds": {name: part["seconds"] for name, part in parts.items()},
        "load_seconds": sum(part["load_seconds"] for part in parts.values()),
        "setups": {name: part["setup"] for name, part in parts.items()},
        "tokens": {
            "encode": first["result"],
            **{strategy: len(tokens) for strategy, tokens in decoded["result"].items()},
            "re_encode": again["result"],
        },
        "mean_top_token_probability": fmean(np.exp(decoded["result"]["greedy"])),
        "version": ctranslate2.__version__,
    }


def trial(folder, precision, half, threads, workers, packed, *lengths):
    os.environ["CT2_PACKED_GEMM"] = str(int(packed))
    if CPUINFO.exists() and "avx512bw" in CPUINFO.read_text():
        os.environ["CT2_FORCE_CPU_ISA"] = "AVX512"  # left alone, its own kernels stop at AVX2
    load, work = {
        "encoder": (ctranslate2.Encoder, encode),
        "decoder": (ctranslate2.Translator, decode),
    }[half]
    model, load_seconds = timed(
        load,
        str(folder / precision / half),
        compute_type=COMPUTE_TYPES[precision],
        inter_threads=workers,
        intra_threads=threads // workers,
    )
    result, seconds = timed(work, model, workers, *lengths)
    setup = {"workers": workers, "packed": packed}
    return {"result": result, "seconds": seconds, "load_seconds": load_seconds, "setup": setup}


def encode(encoder, workers, lengths):
    """Returns how many tokens were encoded, padding aside."""
    random, batches = np.random.default_rng(0), []
    for length in sorted(lengths, reverse=True):
        if not batches or sum(map(len, batches[-1])) >= ENCODER_BATCH_TOKENS:
            batches.append([])
        batches[-1].append(random.integers(TOKENS, size=length).tolist())

    def forward(batch):
        encoder.forward_batch(batch)
        return sum(map(len, batch))

    with ThreadPoolExecutor(workers) as pool:
        return sum(pool.map(forward, batches))


def decode(translator, workers, source_lengths, output_lengths):
    """Returns the log probability of every token that each strategy chose."""
    sampling = {
        "greedy": {},
        "nucleus": {
            "sampling_topk": NUCLEUS_CANDIDATES,
            "sampling_topp": DECODING.top_p,
            "sampling_temperature": DECODING.temperature,
        },
    }
    order = np.argsort(source_lengths)  # nobody knows an output's length beforehand
    batches = np.array_split(order, -(-len(order) // DECODER_BATCH_ROWS))
    log_probabilities = {strategy: [] for strategy in output_lengths}

    def translate(strategy, batch):
        lengths = [output_lengths[strategy][row] for row in batch]

        def is_last(token):
            log_probabilities[strategy].append(token.log_prob)
            return token.step + 1 >= lengths[token.batch_id]

        translator.translate_batch(
            [["<unk>"]] * len(batch),  # "<s>" alone would be skipped as an empty source
            beam_size=1,
            min_decoding_length=max(lengths),
            max_decoding_length=max(lengths),
            return_scores=True,
            callback=is_last,
            **sampling[strategy],
        )

    with ThreadPoolExecutor(workers) as pool:
        jobs = [pool.submit(translate, name, batch) for name in output_lengths for batch in batches]
    for job in jobs:
        job.result()
    return log_probabilities


def timed(work, *arguments, **options):
    start = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - start
