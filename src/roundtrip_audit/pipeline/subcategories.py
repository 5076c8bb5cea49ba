"""The settings that decide how a table of pairs is read."""

from collections.abc import Sequence

from roundtrip_audit.config.settings import Config
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.records import Parents


def reading_settings(config: Config, sources: Sequence[str]) -> list[object]:
    columns = [config.pair_columns] if sources and config.pair_columns else []
    return [*_subcategories(config, sources), *columns]


def _subcategories(config: Config, sources: Sequence[str]) -> list[Parents]:
    """The sub-categories that the files use, since no other edit to the rubric changes them."""
    if not sources or not (parents := load_rubric(config.judge.rubric).parents):
        return []
    from roundtrip_audit.readers.pairs import subcategories_in

    found = (subcategories_in(source, parents, config.columns) for source in sources)
    return [used for used in found if used]
