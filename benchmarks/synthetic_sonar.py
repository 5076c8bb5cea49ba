"""A checkpoint of SONAR's full size that behaves somewhat like it.

Random weights never give a sentence back, so a shallow model of full width is trained until half of
the benchmark's sentences return exactly. It is then padded to 24 + 24 layers and 256,206 tokens.
"""

import json
import math
import random
from functools import cache
from itertools import count

import torch
from measuring import FOLDER
from sentencepiece import sentencepiece_model_pb2

from roundtrip_audit.codecs.sonar.tokenizer import SonarTokenizer
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.sonar_files import FILES
from roundtrip_audit.corpus.sampling import draw_corpus
from roundtrip_audit.corpus.sources import paragraphs
from support import small_sonar

CHECKPOINT = FOLDER / "checkpoint"
PER_BIN, BATCH = 67, 32
PIECES, FULL_PIECES = 4_000, 256_000
WIDTH, INNER, LAYERS = 1024, 8192, 24
NEGLIGIBLE = 1e-12  # lost in fp32 rounding, yet no denormal, so the arithmetic is at full speed
UNUSED_LOGIT = -40


def few(texts):
    """Every seventh of the sentences, which are in order of length."""
    return texts[3::7]


def build(folder=CHECKPOINT):
    """Returns the benchmark's sentences. A finished folder is reused."""
    record, tokenizer_file = folder / "sentences.json", folder / FILES["tokenizer"].name
    if record.exists():
        return json.loads(record.read_text())
    folder.mkdir(parents=True, exist_ok=True)
    small_sonar.train_tokenizer(paragraphs("sotu"), tokenizer_file, PIECES)
    config = load_config(overrides={"corpus": {"per_bin": PER_BIN, "sources": ["sotu"]}})
    lengths = SonarTokenizer(tokenizer_file).count
    texts = [
        row.text for row in draw_corpus(config.corpus, config.language, config.seed, lengths)[0]
    ]
    encoder, decoder = train(small_sonar.load_tokenizer(folder), texts)
    pad_tokenizer(tokenizer_file)
    torch.save({"model": pad(encoder.state_dict())}, folder / FILES["encoder"].name)
    torch.save({"model": pad(decoder.state_dict())}, folder / FILES["decoder"].name)
    record.write_text(json.dumps(texts))
    return texts


def train(tokenizer, texts):
    torch.manual_seed(0)
    encoder, decoder = small_sonar.build_models(tokenizer.vocab_info.size, WIDTH, WIDTH, 1, 1)
    decoder.decoder.layer_norm.bias.data.fill_(0.1)  # gives `unused_rows` a constant to work with
    optimiser = torch.optim.AdamW([*encoder.parameters(), *decoder.parameters()], 5e-4, fused=True)
    rng = random.Random(0)

    def predicted(chosen):
        """In groups of like length, which saves most of the padding."""
        chosen = sorted(chosen, key=len)
        for start in range(0, len(chosen), BATCH // 2):
            group = chosen[start:][: BATCH // 2]
            yield small_sonar.teacher_forced(encoder, decoder, tokenizer, group)

    for step in count():
        groups = [(logits[t != 0], t[t != 0]) for logits, t in predicted(rng.sample(texts, BATCH))]
        loss = torch.nn.functional.cross_entropy(*map(torch.cat, zip(*groups, strict=True)))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if loss < 0.35 and step % 3 == 0:
            with torch.inference_mode():
                right = (((row.argmax(-1) == t) | (t == 0)).all(1) for row, t in predicted(texts))
                exact = torch.cat(list(right)).float().mean()
            print(f"step {step}: loss {loss.item():.3f}, {exact:.0%} exact", flush=True)
            if exact >= 0.5:
                break
    return encoder, decoder


def pad_tokenizer(path):
    model = sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes())
    for number in range(FULL_PIECES - len(model.pieces)):
        model.pieces.add(piece=f"\ue000{number}", score=-1e6)
    path.write_bytes(model.SerializeToString())


def pad(trained):
    padded = {}
    for name, tensor in trained.items():
        if ".layers.0." in name:
            for layer in range(LAYERS):
                filler = idle_tensor(name, tensor)
                if layer == 0:
                    filler[tuple(map(slice, tensor.shape))] = tensor
                padded[name.replace(".0.", f".{layer}.")] = filler
        elif name.endswith("embed.weight"):
            rows = [tensor[: PIECES + 1], unused_rows(trained), tensor[PIECES + 1 :]]
            padded[name] = table = torch.cat(rows)
        else:
            padded[name] = table if name == "final_proj.weight" else tensor
    return padded


@cache
def some_noise():
    """Each layer gets its own copy, so that none finds another's weights in the cache."""
    return 0.02 * torch.randn(INNER * WIDTH)


def idle_tensor(name, like):
    """Dense and random, but whatever writes to the residual stream is negligibly small."""
    shape = list(like.shape)
    if "inner_proj" in name:
        shape[0] = INNER
    elif name.endswith("ffn.output_proj.weight"):
        shape[1] = INNER
    noise = some_noise()[: math.prod(shape)].view(shape)
    return NEGLIGIBLE * noise if "output_proj" in name else noise + name.endswith("norm.weight")


def unused_rows(trained):
    """A layer norm's output times 1 / its weight is a constant, which fixes these logits."""
    rows = 0.01 * torch.randn(FULL_PIECES - PIECES, WIDTH)
    if "decoder.layer_norm.weight" in trained:
        direction = 1 / trained["decoder.layer_norm.weight"]
        rows += direction * UNUSED_LOGIT / (direction @ trained["decoder.layer_norm.bias"])
    return rows
