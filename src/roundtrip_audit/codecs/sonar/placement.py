"""Where SONAR runs: on the device, once the device has agreed with the CPU on these weights."""

import logging
from functools import cache
from pathlib import Path

import torch

from roundtrip_audit.codecs.sonar.engines import departure, open_engine
from roundtrip_audit.models.devices import CPU, DEVICE_TOLERANCE, Placement, on_cpu, place

# Each type of device that was tried, and its fault if it had one.
Trials = dict[str, str | None]

log = logging.getLogger(__name__)


def place_engine(
    engine: str, paths: dict[str, Path], setting: str, known: Trials
) -> tuple[Placement, Trials]:
    """Where the engine is to run, and `known` with a trial of that device if it lacked one."""
    placement = place(setting)
    device = placement.device
    if device == CPU:
        return placement, known
    if engine == "sonar-space" and device.type == "mps":
        return on_cpu("sonar-space does not run on mps"), known
    if device.type not in known:
        known = known | {device.type: _trial(engine, device, **paths)}
    if not (fault := known[device.type]):
        return placement, known
    reason = f"{device.type} failed SONAR's trial against the CPU: {fault}"
    if setting == "auto":
        return on_cpu(reason), known
    note = f"it is used because `device` names it, though {reason}"
    log.warning("Device: %s", note)
    return Placement(device, note), known


@cache  # a gate opens the codec once for each draw
def _trial(engine: str, device: torch.device, **paths: Path) -> str | None:
    return departure(
        open_engine(engine, paths, device), open_engine(engine, paths), DEVICE_TOLERANCE
    )
