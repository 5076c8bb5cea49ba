"""Refresh the README's headline, screenshot and rule graph from a finished demo: `make readme`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
HEADLINE = re.compile(r"(?s)(?<=<!-- make readme -->\n).*?(?=<!-- end -->)")
WINDOW = {"width": 1180, "height": 820}


def with_headline(readme, report):
    table = re.search(r"(?m)(?:^\|.*\n)+", report)[0]
    return HEADLINE.sub(lambda _: f"\n{table}\n", readme)


def photograph(page_file, picture):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=WINDOW)
        page.goto(page_file.resolve().as_uri())
        page.screenshot(path=picture)


def draw_rules(picture):
    command = [sys.executable, "-m", "snakemake", "--snakefile", ROOT / "Snakefile", "--rulegraph"]
    with TemporaryDirectory() as empty:  # where no settings or earlier run can change the study
        graph = subprocess.check_output(command, cwd=empty)
    subprocess.run(["dot", "-Tsvg", "-Grankdir=LR", "-o", picture], input=graph, check=True)


if __name__ == "__main__":
    demo, readme = Path(sys.argv[1]), ROOT / "README.md"
    readme.write_text(with_headline(readme.read_text(), (demo / "results.md").read_text()))
    photograph(demo / "report.html", ROOT / "docs/report.png")
    draw_rules(ROOT / "docs/rulegraph.svg")
