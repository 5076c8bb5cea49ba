"""Where the shipped workflow lies, and where a run's files go."""

from functools import cache
from pathlib import Path

from roundtrip_audit.records import digest
from roundtrip_audit.store.hashing import file_sha256

PACKAGE = Path(__file__).parents[1]
# A wheel carries the workflow inside the package; a checkout has it at the top.
BUNDLE = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parents[1]
DEFAULT_CONFIG = BUNDLE / "config.yaml"
SNAKEFILE = BUNDLE / "Snakefile"
RUBRICS = BUNDLE / "workflow" / "rubrics"
REFERENCE_PREDICTIONS = BUNDLE / "workflow" / "predictions.yaml"


@cache
def package_digest() -> str:
    """A digest of every file of this package."""
    found = (file for file in PACKAGE.rglob("*.*") if "__pycache__" not in file.parts)
    return digest([file_sha256(file) for file in sorted(found) if file.is_file()])


class Layout:
    """The files under one output folder. out/README.md describes each."""

    def __init__(self, out: Path, study: Path | None = None) -> None:
        """For one of several systems, `study` is the folder whose corpus and store it shares."""
        self.root = out
        self.settings = out / "settings.json"
        self.weights = out / "weights.json"
        self.corpus = (study or out) / "corpus.json"
        self.pairs = out / "pairs.json"
        self.meta = out / "meta.json"
        self.vectors = out / "vectors.npy"
        self.labels = out / "labels_v1.json"
        self.second_labels = out / "labels_v2.json"
        self.subsample = out / "subsample.json"
        self.calibration_keys = out / "calibration_keys.json"
        self.calibration_hand = out / "calibration_hand.json"
        self.results = out / "results.json"
        self.marks = out / "marks.json"
        self.changes = out / "changes.json"
        self.changes_markdown = out / "changes.md"
        self.markdown = out / "results.md"
        self.html = out / "report.html"
        self.figures = out / "figures"
        self.tables = out / "tables"
        self.paper = out / "paper.tex"
        self.methods = out / "methods.tex"
        self.references = out / "references.bib"
        self.planted = out / "planted.json"
        self.planted_markdown = out / "planted.md"
        self.verifier = out / "verifier"
        self.mitigations = out / "mitigations.json"
        self.mitigations_markdown = out / "mitigations.md"
        self.probes = out / "probes.json"
        self.probes_markdown = out / "probes.md"
        self.grounding = GroundingLayout(out / "grounding")
        self.logs = out / "logs"
        self.written = out / ".written"  # the checksum of each file that a stage wrote
        self.stamps = out / ".stamps"  # of an earlier release
        self.lock = out / ".lock"
        self.opening_lock = out / ".opening"  # among the jobs of one run
        self.given_tables = {"pairs": out / "input.jsonl", "texts": out / "texts.jsonl"}
        # These are no job's outputs, so nothing ever clears them.
        self.kept = (study or out) / "kept"
        self.study_id = self.kept / "study-id.txt"
        self.verdict_cache = self.kept / "verdicts.sqlite"
        self.prediction_ledger = self.kept / "predictions.jsonl"
        self.history = self.kept / "history.jsonl"
        self.label_ledger = self.kept / "labels.jsonl"
        self.sample_ledger = self.kept / "samples.jsonl"

    def name(self, file: Path) -> str:
        """A file's path inside the output folder."""
        return file.relative_to(self.root).as_posix()

    def logs_of(self, job: str) -> list[Path]:
        """A rule's log and its benchmark."""
        return [self.logs / f"{job}.log", self.logs / f"{job}.tsv"]

    def entry(self, kind: str, *deciding: object) -> Path:
        """The file that stores a piece of costly work, named by a digest of its inputs."""
        return self.kept / kind / f"{digest(*deciding)}.zip"

    def edited(self, file: Path, sha256: str) -> Path:
        """Where an output that the user has edited goes when a job replaces it."""
        place = self.kept / "edited" / self.name(file)
        return place.with_stem(f"{place.stem}-{sha256[:8]}")

    def past_verdicts(self, digest: str) -> Path:
        """The labels of one of the runs in the history."""
        return self.kept / "history" / f"{digest}.json"

    def system(self, slug: str) -> Path:
        return self.root / "systems" / slug

    def scores(self, gate: str) -> Path:
        return self.root / "gates" / f"{gate}.json"

    def recommended(self, track: str) -> Path:
        return self.root / f"recommended_{track}.json"

    def checkpoint(self, digest: str) -> Path:
        """The saved state of a training run that has not finished."""
        return self.kept / f"training-{digest}.pt"


class GroundingLayout:
    def __init__(self, folder: Path) -> None:
        self.root = folder
        self.questions = folder / "questions.json"
        self.answers = folder / "answers.json"
        self.verifier = folder / "verifier"
        self.results = folder / "results.json"
        self.markdown = folder / "results.md"
        self.figures = folder / "figures"

    def scores(self, gate: str) -> Path:
        return self.root / "gates" / f"{gate}.json"

    def arthur(self, model: str) -> Path:
        return self.root / "arthur" / model

    def certificate(self, model: str) -> Path:
        return self.root / "certificates" / f"{model}.json"
