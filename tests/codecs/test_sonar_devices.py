"""SONAR off the CPU. The `meta` device stands in for a GPU, as it has shapes and no values."""

import json
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
import torchgen
import yaml
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from roundtrip_audit.codecs import open_codec
from roundtrip_audit.codecs.sonar import engines
from roundtrip_audit.codecs.sonar.checkpoint import Architecture
from roundtrip_audit.codecs.sonar.native import beam, engine, generation, layers, model, sampling
from roundtrip_audit.codecs.sonar.native.engine import NativeEngine
from roundtrip_audit.codecs.sonar.native.layers import Linear
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.sonar_files import weight_paths
from roundtrip_audit.models.devices import CPU, Placement
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.store.artifacts import read_artifact
from support.small_sonar import pipelines, sentences

META = torch.device("meta")
TEXTS = sentences(12, seed=5)


class Recording(TorchDispatchMode):
    """The operators that touch `meta`, and the most bytes alive there. Reading it gives zeros."""

    def __init__(self):
        super().__init__()
        self.operators, self.alive, self.peak, self.transfers = set(), {}, 0, 0
        self.launches = self.uploads = 0

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        options, name = options or {}, operator.name().removeprefix("aten::")
        if name == "_local_scalar_dense" and arguments[0].is_meta:
            self.transfers += 1
            return 0
        if name == "_to_copy" and arguments[0].is_meta and options.get("device") == CPU:
            self.transfers += 1
            return torch.zeros(arguments[0].shape, dtype=arguments[0].dtype)
        result = operator(*arguments, **options)
        given = [one for one in tree_leaves(arguments) if isinstance(one, torch.Tensor)]
        if (
            any(getattr(one, "is_meta", False) for one in tree_leaves(result))
            and not operator.is_view
        ):
            self.launches += 1
            self.uploads += not all(tensor.is_meta or not tensor.ndim for tensor in given)
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor) and tensor.is_meta:
                self.operators.add(name)
                if id(storage := tensor.untyped_storage()) not in self.alive:
                    self.alive[id(storage)] = storage.nbytes()
                    weakref.finalize(storage, self.alive.pop, id(storage))
                    self.peak = max(self.peak, sum(self.alive.values()))
        return result


def decoding(**changes):
    return load_config().decoding.model_copy(update=changes)


@pytest.fixture
def recordable(monkeypatch):
    """Inference mode hides the operators within a composite, and `tolist` hides its copy."""
    tolist = torch.Tensor.tolist
    monkeypatch.setattr(torch.Tensor, "tolist", lambda tensor: tolist(tensor.cpu()))
    for name in ("encode", "decode", "score"):
        monkeypatch.setattr(NativeEngine, name, getattr(NativeEngine, name).__wrapped__)


def test_the_native_engine_uses_only_operators_that_mps_has(small_sonar, recordable):
    listing = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    entries = yaml.load(listing.read_text(), yaml.CSafeLoader)
    entries = {entry["func"].split("(")[0]: entry for entry in entries}

    def on_mps(name):
        entry = entries[name]
        keys = " ".join(entry.get("dispatch", ())).replace(",", "").split()
        if "MPS" in keys or any(key.startswith("Composite") for key in keys):
            return True
        return on_mps(entry["structured_delegate"]) if "structured_delegate" in entry else not keys

    native = NativeEngine(weight_paths(small_sonar), META, torch.float32, batch_size=8)
    settings = decoding(strategies=["greedy", "nucleus", "beam"], temperature=1.5, max_tokens=3)
    texts = [*TEXTS[:2], "Oslo"]
    with Recording() as recording:
        native.decode(texts, native.encode(texts, "eng_Latn"), "eng_Latn", settings, {})
    assert {"addmm", "index_put_", "topk", "sort.stable"} <= recording.operators
    assert not on_mps("_embedding_bag_forward_only")
    assert [name for name in recording.operators if not on_mps(name)] == []


def test_the_path_for_gpus_gives_sonar_spaces_text(small_sonar, monkeypatch):
    encoder, decoder = pipelines(small_sonar)
    vectors = encoder.predict(TEXTS, "eng_Latn")
    expected = [
        decoder.predict(vectors, "eng_Latn", beam_size=size, max_gen_len=(0, 21)) for size in (1, 5)
    ]
    native = NativeEngine(weight_paths(small_sonar), CPU, torch.float32, batch_size=32)
    hot = decoding(strategies=["greedy", "nucleus"], temperature=1.5, max_tokens=12)
    on_the_cpu = native.decode(TEXTS, vectors.numpy(), "eng_Latn", hot)["nucleus"]
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    monkeypatch.delattr(torch.nn.functional, "embedding_bag")
    settings = decoding(strategies=["greedy", "beam"], beam_size=5, max_tokens=20)
    outputs = native.decode(TEXTS, vectors.numpy(), "eng_Latn", settings)
    assert [[row.text for row in rows] for rows in outputs.values()] == expected
    monkeypatch.delattr(sampling, "nucleus")
    sampled = native.decode(TEXTS, vectors.numpy(), "eng_Latn", hot)["nucleus"]
    assert [row.text for row in sampled] == [row.text for row in on_the_cpu] != expected[0]
    for ours, theirs in zip(sampled, on_the_cpu, strict=True):
        assert ours.log_probabilities == pytest.approx(theirs.log_probabilities, abs=1e-4)


@pytest.mark.parametrize("batch_size", [1, 8, 200])  # in the smaller, some forks find no slot
def test_the_path_for_gpus_samples_and_rates_as_the_cpu(small_sonar, monkeypatch, batch_size):
    texts = ["", "Oslo " * 9, *TEXTS][: 3 + batch_size]
    native = NativeEngine(weight_paths(small_sonar), CPU, torch.float32)
    hot = decoding(strategies=["greedy", "nucleus"], temperature=2, max_tokens=12)
    vectors = native.encode(texts, "eng_Latn")
    expected = native.decode(texts, vectors, "eng_Latn", hot, scores := {})
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    native.rows = batch_size
    outputs = native.decode(texts, vectors, "eng_Latn", hot, found := {})
    for name, rows in outputs.items():
        assert [row.ids for row in rows] == [row.ids for row in expected[name]]
    assert scores and found.keys() == scores.keys()
    for key in scores:
        ours, theirs = ([(log, rank or 0) for _, log, rank in one[key]] for one in (found, scores))
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])  # which has many ties
@pytest.mark.parametrize(
    ("temperature", "top_p", "most_sorted"), [(0.6, 0.9, 0), (1.6, 0.9, 0.5), (4, 1, 1)]
)
def test_a_shortlist_draws_as_a_whole_sort(monkeypatch, dtype, temperature, top_p, most_sorted):
    def counted(logits, *arguments):
        sorts.append(len(logits))
        return nuclei(logits, *arguments)

    logits = (4 * torch.randn(300, 3000, generator=torch.Generator().manual_seed(0))).to(dtype)
    uniforms, sorts, nuclei = np.random.default_rng(0).random(300), [], sampling.nuclei
    draws = zip(logits, uniforms, strict=True)
    expected = [sampling.nucleus(row, top_p, temperature, uniform) for row, uniform in draws]
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    monkeypatch.setattr(sampling, "nuclei", counted)
    summary = sampling.Summary(logits, None, sampling.SHORTLIST, temperature)
    settings = decoding(temperature=temperature, top_p=top_p)
    tokens, drawn_logits = summary.draw(np.arange(300), uniforms, settings)
    assert tokens.tolist() == expected
    assert drawn_logits.tolist() == logits[range(300), expected].tolist()
    assert sum(sorts) <= most_sorted * 300


@pytest.mark.parametrize("strategies", [["greedy", "nucleus"], ["beam"]])
def test_a_step_makes_one_transfer_to_the_host(small_sonar, recordable, monkeypatch, strategies):
    def counted(decoder, *arguments):
        steps.append((recording.transfers, recording.uploads, recording.launches))
        return step(decoder, *arguments)

    steps, step = [], model.Decoder.__call__
    monkeypatch.setattr(model.Decoder, "__call__", counted)
    native = NativeEngine(weight_paths(small_sonar), META, torch.float32, batch_size=64)
    settings = decoding(strategies=strategies, max_tokens=4)
    with Recording() as recording:
        native.decode(["Oslo", *TEXTS], np.ones((13, 128), np.float32), "eng_Latn", settings, {})
    transfers, uploads, launches = np.diff(steps, axis=0).T
    assert len(steps) >= 5 and set(transfers) == {1} and recording.transfers == len(steps)
    assert uploads.max() <= 4 and launches.max() <= 120
    assert "sort.stable" not in recording.operators


def test_tf32_is_allowed_only_within_a_call(small_sonar, monkeypatch):
    def settings():
        return torch.backends.cuda.matmul.fp32_precision, torch.backends.cuda.cudnn_sdp_enabled()

    def noted(*arguments):
        within.add(settings())
        return linear(*arguments)

    before, within, linear = settings(), set(), Linear.__call__
    monkeypatch.setattr(Linear, "__call__", noted)
    native = NativeEngine(weight_paths(small_sonar), CPU, torch.float32)
    native.decode(["Oslo"], native.encode(["Oslo"], "eng_Latn"), "eng_Latn", decoding(max_tokens=1))
    assert within == {("tf32", False)} and settings() == before != ("tf32", False)


class FullSize(dict):
    """The tensors of Meta's decoder, by their shapes alone."""

    def __contains__(self, name):
        return True

    def __missing__(self, name):
        rows = 256_206 if "embed" in name else 8192 if "inner" in name else 1024
        columns = 8192 if "ffn.output" in name else 1024
        flat = "bias" in name or "norm" in name
        return torch.zeros(()).expand([rows] if flat else [rows, columns])


@pytest.mark.parametrize(
    ("card", "max_tokens", "strategies", "least"),
    [
        (8e9, 128, ["greedy", "nucleus"], 4e9),
        (8e9, 509, ["greedy", "nucleus"], 4e9),
        (8e9, 128, ["beam"], 4e9),
        (80e9, 128, ["greedy", "nucleus"], 50e9),
        (80e9, 509, ["greedy", "nucleus"], 35e9),
    ],
)
def test_the_full_size_decoder_fits_the_card(
    small_sonar, recordable, monkeypatch, card, max_tokens, strategies, least
):
    def stop_after_a_step(logits, *arguments, **options):
        summary = sampling.Summary(logits, *arguments, **options)
        if "nucleus" in strategies:  # zeros are all tied, so every row is sorted
            summary.draw(np.arange(len(logits)), np.zeros(len(logits)), settings)
        raise InterruptedError

    def at_the_last_position(decoder, cache, slots, positions, tokens):
        return step(decoder, cache, slots, np.full_like(positions, max_tokens), tokens)

    def linear(weights, *names, **_):  # without joining gigabytes of zeros on the CPU
        rows, columns = weights[f"{names[0]}.weight"].shape
        size = rows * len(names)
        return Linear(torch.empty(size, columns, device=META), torch.empty(size, device=META))

    usable = card - 0.7e9  # less CUDA's own context
    step = model.Decoder.__call__
    monkeypatch.setattr(model.Decoder, "__call__", at_the_last_position)
    monkeypatch.setattr(layers, "native_tensors", lambda path: FullSize())
    monkeypatch.setattr(layers.Weights, "linear", linear)
    monkeypatch.setattr(model, "architecture_of", lambda _: Architecture(256_206, 1024, 8192, 24))
    monkeypatch.setattr(engine, "free_memory", lambda _: usable - sum(recording.alive.values()))
    for module in (generation, beam):
        monkeypatch.setattr(module, "Summary", stop_after_a_step)
    native = NativeEngine(weight_paths(small_sonar), META, torch.float32)
    native.tokenizer.size = 256_206
    settings = decoding(strategies=strategies, max_tokens=max_tokens)
    with Recording() as recording, pytest.raises(InterruptedError):
        native.decode(TEXTS * 125, np.zeros((1500, 1024), np.float32), "eng_Latn", settings, {})
    assert least < recording.peak < usable


@pytest.fixture
def study(small_sonar):
    def settings(device="auto", engine="native"):
        sonar = {"weights": str(small_sonar), "engine": engine}
        return load_config(overrides={"device": device, "sonar": sonar})

    engines._trial.cache_clear()
    return settings


def test_auto_drops_to_the_cpu_when_sonar_fails_on_the_device(study, monkeypatch, caplog):
    monkeypatch.setattr(engines, "place", lambda setting: Placement(META))
    run_stage("weights", study())
    assert "the CPU is used, since meta failed SONAR's trial" in caplog.text
    monkeypatch.delattr(engines, "_trial")  # later jobs read the result
    codec = open_codec(study())
    assert codec.encode(TEXTS).any()
    assert codec.describe()["settings"]["device"] == "cpu"
    assert "Cannot copy out of meta tensor" in codec.describe()["settings"]["device_note"]

    named = open_codec(study("cuda")).describe()["settings"]
    assert named["device"] == "meta"
    assert named["device_note"].startswith("it is used because `device` names it, though")


@pytest.mark.parametrize(("error", "device"), [(1e-4, "meta"), (0.1, "cpu")])
def test_a_device_that_the_record_lacks_is_tried(study, monkeypatch, error, device):
    def open_engine(name, paths, device=CPU, **options):
        native = NativeEngine(paths, CPU, torch.float32)
        if device == META:
            encode = native.encode
            native.encode = lambda *arguments: encode(*arguments) * (1 + error)
        return native

    run_stage("weights", config := study("cpu"))
    record = read_artifact(config.layout.weights, "weights")
    del record["device_trials"]  # as the first release wrote it
    config.layout.weights.write_text(json.dumps(record | {"version": 1}))
    monkeypatch.setattr(engines, "place", lambda setting: Placement(META))
    monkeypatch.setattr(engines, "open_engine", open_engine)
    assert open_codec(study()).describe()["settings"]["device"] == device


def test_no_copy_to_a_device_can_outlive_its_source(monkeypatch):
    def to(tensor, *arguments, non_blocking=False):  # as MPS may, once the source is freed
        return torch.zeros_like(tensor) if non_blocking else tensor

    monkeypatch.setattr(torch.Tensor, "to", to)
    logits = torch.tensor([[1e-9, 0.5, 0.3, 0.2]]).log().expand(3, -1)
    assert sampling.nuclei(logits, 1, 1, [0.25, 0.65, 0.9]).tolist() == [[1], [2], [3]]
    source = Path(engines.__file__).parents[2]
    assert [file for file in source.rglob("*.py") if "non_blocking" in file.read_text()] == []


def without_random_numbers(summary, places, uniforms, settings, draw=sampling.Summary.draw):
    return draw(summary, places, 0 * uniforms, settings)


def without_ranks(logits, tokens, rate_tokens=engine.rate_tokens):
    return [(log_probability, 1) for log_probability, _ in rate_tokens(logits, tokens)]


@pytest.mark.parametrize(
    ("broken", "fault"),
    [
        (None, None),
        ((sampling.Summary, "draw", without_random_numbers), "its samples differ"),
        ((engine, "rate_tokens", without_ranks), "its scores differ"),
    ],
)
def test_the_trial_covers_sampling_and_scoring(study, monkeypatch, broken, fault):
    class OnDevice(NativeEngine):
        """Takes the path for GPUs, on the CPU."""

        def __getattribute__(self, name):
            def patched(*arguments):
                with monkeypatch.context() as patch:
                    patch.setattr(torch.Tensor, "is_cpu", False, raising=False)
                    if broken:
                        patch.setattr(*broken)
                    return found(*arguments)

            found = super().__getattribute__(name)
            return patched if name in ("decode", "score") else found

    def open_engine(name, paths, device=CPU):
        return (OnDevice if device == META else NativeEngine)(paths, CPU, torch.float32)

    monkeypatch.setattr(engines, "place", lambda setting: Placement(META))
    monkeypatch.setattr(engines, "open_engine", open_engine)
    placement, trials = engines.place_engine("native", study().sonar.paths, "auto", {})
    assert (placement.device, trials) == (CPU if fault else META, {"meta": fault})


@pytest.mark.parametrize("setting", ["auto", "mps"])
def test_sonar_space_stays_off_mps(study, monkeypatch, setting):
    monkeypatch.setattr(engines, "place", lambda setting: Placement(torch.device("mps")))
    run_stage("weights", config := study(setting, "sonar-space"))
    codec = open_codec(config)
    assert codec.engine.device == CPU
    assert "sonar-space does not run on mps" in codec.describe()["settings"]["device_note"]
