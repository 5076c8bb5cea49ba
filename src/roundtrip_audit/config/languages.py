"""SONAR's languages. The order gives each its token id, so it must match the asset cards."""

from pathlib import Path

ENGLISH = "eng_Latn"
LANGUAGES = Path(__file__).with_suffix(".txt").read_text().split()
