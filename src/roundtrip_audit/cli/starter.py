"""The editable files that `roundtrip-audit init` puts in a new folder."""

from pathlib import Path

from roundtrip_audit.config.paths import (
    BUNDLE,
    DEFAULT_CONFIG,
    REFERENCE_PREDICTIONS,
    RUBRICS,
    Layout,
)
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.text import read_text
from roundtrip_audit.store.artifacts import write_text
from roundtrip_audit.store.verdicts import is_from_version_1

STARTER = """\
# The settings that most people change. configs/defaults.yaml lists all the others, with their
# defaults and what they do: copy one here to change it.

out: out                  # where everything is written
device: auto              # auto | cpu | cuda | mps
language: null            # such as deu_Latn; null identifies pairs', and is English for a codec

pairs: null               # a file of finished round trips, with `original` and `reconstruction`
texts: null               # or a file of your own texts, to send through the codec
# codec: sonar            # sonar | seq2seq | translation | my_codec.py:Codec
corpus:                   # the built-in sentences, used when there are no pairs or texts
  per_bin: 500            # how many of each of three lengths
decoding:
  strategies: [greedy, nucleus]   # any of greedy, nucleus, beam

judge:
  backend: auto           # runs on this machine, and follows your edits to the rubric;
                          # or nli | local | openai | codex | given | my_judge.py:name
  model: null             # required for openai
  base_url: null          # for openai; null is OpenAI itself
  rubric: rubrics/{first}.yaml
second_judge:             # null turns it off
  rubric: rubrics/{second}.yaml

hand_labels: []           # files of people's labels, which correct the judge's rate
gates: []                 # further detectors to score, such as [words, entailment]
predictions: predictions.yaml   # edit them before the first run, or put null
"""
SNAKEFILE = """\
from roundtrip_audit.config.paths import SNAKEFILE


include: SNAKEFILE  # the study's rules


rule study:
    \"""Make the report. Add your own rules below, and their outputs here.\"""
    default_target: True
    input:
        rules.all.input,
"""
PROFILE = "profiles/default/config.yaml"  # Snakemake looks for it beside the Snakefile


def write_starter_files(folder: Path) -> list[Path]:
    # A study that has run here without a config.yaml keeps the rubrics of its verdicts.
    started = any(is_from_version_1(Layout(out).verdict_cache) for out in folder.glob("*"))
    first, second = ("v1", "v2") if started else ("v3", "v4")
    shipped = {"predictions.yaml": REFERENCE_PREDICTIONS, "configs/defaults.yaml": DEFAULT_CONFIG}
    shipped[PROFILE] = BUNDLE / PROFILE
    rubrics = [RUBRICS / f"{name}.yaml" for name in (first, second)]
    for file in [*rubrics, *sorted(BUNDLE.glob("workflow/configs/*.yaml"))]:
        shipped[f"{file.parent.name}/{file.name}"] = file
    files = {folder / "config.yaml": STARTER.format(first=first, second=second)}
    if not (folder / "Snakefile").exists():
        files[folder / "Snakefile"] = SNAKEFILE
    files |= {folder / name: read_text(source) for name, source in shipped.items()}
    if present := [str(path) for path in files if path.exists()]:
        raise AuditError(f"Nothing was written, so as to keep {', '.join(present)}")
    for path, content in files.items():
        write_text(path, content)
    return list(files)
