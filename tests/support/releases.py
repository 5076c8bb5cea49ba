"""What earlier releases wrote, as tests/release/record.py recorded it."""

import tarfile
from pathlib import Path

import yaml

from support.project import ROOT, Project

RELEASES = ["5fa946b", "c17fa28", "670af95"]
FOLDER = ROOT / "tests/release"


def unpack_study(release):
    """Put the release's finished study in this folder. The first one's weights serve them all."""
    with tarfile.open(FOLDER / RELEASES[0] / "study.tar.gz") as archive:
        weights = [member for member in archive if member.name.startswith("./weights")]
        archive.extractall(members=weights, filter="data")
    with tarfile.open(FOLDER / release / "study.tar.gz") as archive:
        archive.extractall(filter="data")
    return Project(Path.cwd(), **yaml.safe_load(Path("config.yaml").read_text()))
