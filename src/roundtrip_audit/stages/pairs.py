"""The stages that make pairs.json: through a codec, from several systems, or from a user's file."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.sources import AlignedFiles
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.languages import shared_language, with_languages
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.notices import kept_notices
from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.pipeline.subcategories import reading_settings
from roundtrip_audit.readers.locate import files_fingerprint, locate
from roundtrip_audit.readers.mishaps import Mishap, Report, refuse_spoilt, warn_of
from roundtrip_audit.readers.rows import plain_heading
from roundtrip_audit.records import Condition, Pair
from roundtrip_audit.stages.roundtrip import NEEDS_A_DECODER, round_trip_job
from roundtrip_audit.store.artifacts import read_artifact, write_artifact
from roundtrip_audit.store.hashing import file_sha256


def systems(config: Config) -> Iterator[Job]:
    return (round_trip_job(system, slug) for slug, system in config.each_system.items() if slug)


def roundtrip(config: Config) -> Iterator[Job]:
    job = partial(Job, "roundtrip", "Gather the pairs", versions=[1])
    outputs = [config.layout.pairs, config.layout.meta]
    if config.pairs:
        run, settings = partial(_import_pairs, config), partial(_import_settings, config)
        quotes = [_sources(config), config.by, config.score_spoilt_input, config.language]
        yield job(run, outputs, settings=settings, quotes=quotes, cheap=True)
    elif config.systems:
        after, names = [each.name for each in systems(config)], list(config.systems)
        yield job(partial(_join_systems, config), outputs, after=after, settings=lambda: names)
    else:
        yield round_trip_job(config, "")


def _import_settings(config: Config) -> object:
    if config.vectors or config.every_transform:
        raise AuditError(NEEDS_A_DECODER)
    tables = [config.pairs] if isinstance(config.pairs, str) else []
    return [
        files_fingerprint(_sources(config)),
        config.assumed_language,
        *reading_settings(config, tables),
    ]


def read_given_pairs(config: Config, report: Report = warn_of) -> list[Pair]:
    """The round trips in the files that `pairs` names."""
    from roundtrip_audit.readers.pairs import read_aligned_pairs, read_pairs

    if isinstance(config.pairs, str):
        parents = load_rubric(config.judge.rubric).parents
        pairs = read_pairs(config.pairs, parents, config.columns, report)
    else:
        original, reconstruction = _sources(config)
        pairs = read_aligned_pairs(original, reconstruction, report)
    return with_languages(pairs, config.language)


def _import_pairs(config: Config) -> None:
    from roundtrip_audit.readers.pairs import chrf_signature

    sources = _sources(config)
    mishaps: list[Mishap] = []
    with kept_notices() as notices:
        found = [file for source in sources for file in locate(source)]
        pairs = read_given_pairs(config, mishaps.extend)
        refuse_spoilt(mishaps, config.score_spoilt_input)
    if config.by:  # a wrong name should stop the run before any pair is judged
        import pandas as pd

        from roundtrip_audit.analysis.groups import chosen_columns

        chosen_columns(pd.DataFrame(pairs), config)
    write_artifact(config.layout.pairs, "pairs", (_for_sharing(pair, config.by) for pair in pairs))
    names = " and ".join(file.name for file in found)
    if len(found) > len(sources):
        names = f"{len(found)} files"
    write_artifact(
        config.layout.meta,
        "meta",
        codec={
            "name": "pairs",
            "summary": f"unknown; the round trips were read from {names}",
            "revisions": {file.name: file_sha256(file) for file in found},
            "settings": {},
            "unit": "tokens",
        },
        language=shared_language(pairs, config.assumed_language),
        decoding=None,
        corpus=None,
        vectors=None,
        notices=notices,
        spoilt=[mishap.finding for mishap in mishaps if mishap.spoils],
        chrf=chrf_signature(),
        packages={"roundtrip-audit": version("roundtrip-audit")},
    )


def _for_sharing(pair: Pair, by: list[str]) -> Pair:
    """The pair without the user's columns that `by` doesn't name, since they may be private."""
    named = {plain_heading(name) or name for name in by}
    cells = (pair.own_columns or {}).items()
    kept = {name: cell for name, cell in cells if (plain_heading(name) or name) in named}
    return replace(pair, own_columns=kept or None)


def _sources(config: Config) -> list[str]:
    if isinstance(config.pairs, AlignedFiles):
        return [config.pairs.original, config.pairs.reconstruction]
    return [str(config.pairs)]


def _join_systems(config: Config) -> None:
    """Put every system's pairs in one file, under conditions that carry the system's name."""
    pairs, metas = [], {}
    for name, system in zip(config.systems, config.each_system.values(), strict=True):
        rows = read_artifact(system.layout.pairs, "pairs")["rows"]
        alone = len({row["condition"] for row in rows}) == 1
        for row in rows:
            pairs.append(
                row | Condition.of(row).in_system(name, alone).pair_fields(row["sentence"])
            )
        metas[name] = read_artifact(system.layout.meta, "meta")
    write_artifact(config.layout.pairs, "pairs", pairs)
    first = next(iter(metas.values()))
    summary = "; ".join(f"{name} is {meta['codec']['summary']}" for name, meta in metas.items())
    codec = {"name": "systems", "summary": summary, "revisions": {}, "settings": {}}
    write_artifact(
        config.layout.meta,
        "meta",
        codec=codec | {"unit": first["codec"]["unit"]},
        decoding=None,
        vectors=None,
        systems={
            name: {key: meta[key] for key in ("codec", "decoding", "vectors")}
            for name, meta in metas.items()
        },
        notices=list(dict.fromkeys(each for meta in metas.values() for each in meta["notices"])),
        **{key: first[key] for key in ("language", "corpus", "chrf", "packages")},
    )
