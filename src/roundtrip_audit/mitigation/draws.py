"""The decodes that the scaffoldings choose among."""

from roundtrip_audit.config.settings import Config

STUDY = "study"  # the run's own output under its first strategy


def candidate_draws(config: Config, repeat: int) -> list[str]:
    """Name a sentence's candidate decodes, the bare one first. Repeat 1 uses a second seed."""
    first, count = config.decoding.strategies[0], config.mitigations.candidates
    bare = "nucleus-bare" if repeat and first == "nucleus" else STUDY
    searched = [strategy for strategy in ("beam", "greedy") if strategy != first]
    return [bare, *searched, *(f"nucleus-{repeat}-{n}" for n in range(count))][:count]
