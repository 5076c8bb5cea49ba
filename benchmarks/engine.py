"""The native engine against sonar-space and CTranslate2: `make bench` or `make bench-quick`.

Each side runs in a process of its own, one after the other, on the CPU or on $DEVICE.
"""

import argparse
from importlib.util import find_spec
from statistics import fmean

import synthetic_sonar
from measuring import FOLDER, apart, hardware, report
from sonar_sides import DEVICE, native, sonar_space

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.models.int8 import has_onednn

NO_SHORTCUTS = {"drafting": False, "sharing": False}
SIDES = {
    "native_fp32": (native, "fp32", {}),
    "sonar_space_fp32": (sonar_space, "fp32", {}),
    "native_int8": (native, "int8", {}),
    "native_int8_no_drafting": (native, "int8", {"drafting": False}),
    "native_int8_no_shortcuts": (native, "int8", NO_SHORTCUTS),
    "native_fp32_no_shortcuts": (native, "fp32", NO_SHORTCUTS),
    "native_bf16": (native, "bf16", {}),
    "sonar_space_bf16": (sonar_space, "bf16", {}),
}
PEERS = {"ctranslate2_int8": "int8", "ctranslate2_fp32": "fp32"}
QUICK = ["native_int8", "native_fp32_no_shortcuts", "native_bf16"]  # beside the first two
TIE_GAPS = (0.02, 0.05, 0.1, 0.2, 0.5, 1)


def runs_here(name):
    if name in PEERS:
        return DEVICE.type == "cpu" and find_spec("ctranslate2")
    if "bf16" in name:  # emulated, it takes hours
        return DEVICE.type != "cpu" or hardware()["cpu_has_bf16"]
    return has_onednn(DEVICE) or "int8" not in name


def ctranslate2(precision, lengths):
    import ctranslate2_peer

    folder, cores = FOLDER / "ctranslate2", hardware()["cores"]
    apart(ctranslate2_peer.build, folder, precision)
    return {}, ctranslate2_peer.round_trip(folder, precision, threads=cores, **lengths)


def run_sides(names, quick):
    texts = sorted(apart(synthetic_sonar.build), key=len)
    texts = synthetic_sonar.few(texts)[::2] if quick else texts
    runs, decoding = {}, load_config().decoding
    for name in filter(runs_here, names):
        if name in PEERS:
            runs[name] = ctranslate2(PEERS[name], runs["native_fp32"][0]["lengths"])
        else:
            side, precision, options = SIDES[name]
            runs[name] = apart(
                side, synthetic_sonar.CHECKPOINT, texts, decoding, precision, **options
            )
        print(f"{name}: {runs[name][1]}", flush=True)
    return runs


def near_ties(int8, exact):
    """What would be left of the difference if sentences with a near-tie were redone in fp32."""
    rows = list(zip(int8["nearest_ties"], map(str.__ne__, int8["greedy"], exact), strict=True))
    return [
        {
            "gap": gap,
            "redone": fmean(tie < gap for tie, _ in rows),
            "still_different": fmean(differs and tie >= gap for tie, differs in rows),
        }
        for gap in TIE_GAPS
    ]


def summarise(runs):
    exact = runs["sonar_space_fp32"][0]["greedy"]

    def speedup(ours, theirs="sonar_space_fp32"):
        if ours not in runs or theirs not in runs:
            return None
        return sum(runs[theirs][1]["seconds"].values()) / sum(runs[ours][1]["seconds"].values())

    def identical(ours):
        return fmean(map(str.__eq__, runs[ours][0]["greedy"], exact)) if ours in runs else None

    ours = [name for name in SIDES if name.startswith("native")]
    return {
        "device": str(DEVICE),
        "sentences": len(exact),
        **{f"speedup_{name.removeprefix('native_')}": speedup(name) for name in [*ours, *PEERS]},
        "speedup_bf16_against_bf16": speedup("native_bf16", "sonar_space_bf16"),
        "greedy_identical": identical("native_fp32"),
        "greedy_identical_bf16": identical("native_bf16"),
        "greedy_identical_int8": identical("native_int8"),
        "near_ties": near_ties(runs["native_int8"][0], exact) if "native_int8" in runs else None,
        "peak_gb": runs["native_fp32"][1]["peak_gb"],
        "runs": {name: figures for name, (_, figures) in runs.items()},
    }


def main():
    optional = [*SIDES, *PEERS][2:]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer sentences and fewer sides")
    parser.add_argument("--without", nargs="*", default=[], choices=optional, metavar="SIDE")
    arguments = parser.parse_args()
    wanted = (name for name in optional if name in QUICK or not arguments.quick)
    names = [*list(SIDES)[:2], *(name for name in wanted if name not in arguments.without)]
    report("engine", summarise(run_sides(names, arguments.quick)))


if __name__ == "__main__":
    main()
