"""The stages that make pairs.json from a user's file, or from the pairs of several systems."""

from dataclasses import replace
from importlib.metadata import version

from roundtrip_audit.chrf import SIGNATURE as CHRF_SIGNATURE
from roundtrip_audit.config.settings import Config
from roundtrip_audit.judges.languages import shared_language, with_languages
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.notices import collected_notices
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.readers.mishaps import Mishap, Report, refuse_spoilt, warn_of
from roundtrip_audit.readers.rows import named_cells
from roundtrip_audit.records import Condition, Pair
from roundtrip_audit.store.artifacts import read_artifact, write_artifact
from roundtrip_audit.store.hashing import file_sha256


def read_given_pairs(config: Config, report: Report = warn_of) -> list[Pair]:
    """The round trips in the files that `pairs` names."""
    from roundtrip_audit.readers.pairs import read_aligned_pairs, read_pairs

    if isinstance(config.pairs, str):
        parents = load_rubric(config.judge.rubric).parents
        pairs = read_pairs(config.pairs, parents, config.columns, report)
    else:
        original, reconstruction = config.pairs_files
        pairs = read_aligned_pairs(original, reconstruction, report)
    return with_languages(pairs, config.language)


def import_pairs(config: Config) -> None:
    """Read round trips that were made elsewhere."""
    sources = config.pairs_files
    mishaps: list[Mishap] = []
    with collected_notices() as notices:
        found = [file for source in sources for file in locate(source)]
        pairs = read_given_pairs(config, mishaps.extend)
        refuse_spoilt(mishaps, config.score_spoilt_input)
    if config.by:  # a wrong name should stop the run before any pair is judged
        import pandas as pd

        from roundtrip_audit.analysis.groups import chosen_columns

        chosen_columns(pd.DataFrame(pairs), config)
    by = config.by_columns
    shared = (
        replace(p, own_columns=named_cells(p.own_columns, by)) if p.own_columns else p
        for p in pairs
    )
    write_artifact(config.layout.pairs, "pairs", shared)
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
        chrf=CHRF_SIGNATURE,
        packages={"roundtrip-audit": version("roundtrip-audit")},
    )


def join_systems(config: Config) -> None:
    """Put every system's pairs in one file, under conditions that carry the system's name."""
    pairs, metas = [], {}
    for name, system in zip(config.systems, config.each_system.values(), strict=True):
        rows = read_artifact(system.layout.pairs, "pairs")["rows"]
        alone = len({row["condition"] for row in rows}) == 1
        for row in rows:
            condition = Condition.of(row).in_system(name, alone)
            pairs.append(row | condition.pair_fields(row["sentence"]))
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
