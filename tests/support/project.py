"""A user's folder, driven through the real command line and real Snakemake."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import yaml

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.stages import jobs_to_the_report
from roundtrip_audit.stages.preflight import check_settings

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


class Project:
    def __init__(self, folder, **settings):
        self.folder, self.out = folder, folder / settings.get("out", "out")
        self.settings, self.environment = {}, {}
        self.executable = BIN / "roundtrip-audit"
        self.configure(**settings)

    def configure(self, **settings):
        for key, value in settings.items():
            below = self.settings.get(key)
            both = isinstance(value, dict) and isinstance(below, dict)
            self.settings[key] = below | value if both else value
        (self.folder / "config.yaml").write_text(yaml.safe_dump(self.settings))

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [self.executable, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | self.environment,
            text=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    def command(self, *arguments, succeeds=True):
        process = self.start(*arguments, stdin=subprocess.DEVNULL)
        stdout, stderr = process.communicate()
        assert (process.returncode == 0) == succeeds, stdout + stderr
        assert "Traceback" not in stderr, stderr
        return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)

    def run(self, *arguments, **options):
        return self.command("run", *arguments, "--cores", "1", **options)

    def stages(self, *names, files=()):
        """Run these stages, or else the whole study, in this process, which is far quicker."""
        with chdir(self.folder):
            config = load_config(files)
            for name in names or dict.fromkeys(job.stage for job in jobs_to_the_report(config)):
                run_stage(name, config)

    def kept(self, kind):
        """When each entry of this kind of costly work was stored."""
        return {file.name: file.stat().st_mtime_ns for file in (self.out / "kept" / kind).iterdir()}

    def snakemake(self, *arguments):
        command = [BIN / "snakemake", *map(str, arguments)]
        environment = os.environ | self.environment
        ended = subprocess.run(
            command, cwd=self.folder, env=environment, text=True, capture_output=True
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended

    def pending(self, *targets):
        """The rules that the next run would execute."""
        dry = self.run(*targets, "--dry-run")
        rules = re.findall(r"(?m)^(?:local)?rule (\w+?)(?:_shard)?:", dry.stdout + dry.stderr)
        return set(rules) - {"all"}

    def read(self, name):
        def refuse(constant):
            raise AssertionError(f"{name} holds {constant}")

        return json.loads((self.out / name).read_text(), parse_constant=refuse)

    @property
    def report(self):
        """Without the marks that set rates in a louder type, and intervals in a quieter one."""
        return re.sub(r"</?sub>|\*\*([\d.]+%)\*\*", r"\1", (self.out / "results.md").read_text())


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def check_study(**settings):
    """Raise what a run would say of these settings before its first job."""
    config = load_config(overrides=settings)
    for job in jobs_to_the_report(config):
        check_settings(config, job)


def as_an_earlier_release_left_it(*lacking):
    """Take from ./out the record of what this release wrote, and these files of out/kept."""
    layout = load_config().layout
    shutil.rmtree(layout.written)
    for name in lacking:
        (layout.kept / name).unlink()
