"""The cores, GPUs and disks that jobs share, found without importing torch."""

import atexit
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from roundtrip_audit.errors import AuditError


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def visible_gpus() -> list[str]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        return [str(index) for index, _ in enumerate(Path("/dev").glob("nvidia[0-9]*"))]
    return [name for name in listed.split(",") if name.strip() not in ("", "-1", "NoDevFiles")]


def free_gpu_bytes(name: str) -> int:
    """The memory that a GPU has free, or 0 if its driver doesn't say."""
    query = "nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits", "--id=" + name
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        return int(subprocess.run(query, capture_output=True, timeout=10).stdout) << 20
    return 0


def this_machine() -> list[object]:
    """A fingerprint of this machine: its name, kernel, visible GPUs and their driver."""
    driver = Path("/proc/driver/nvidia")
    files = [*driver.glob("version"), *sorted(driver.glob("gpus/*/information"))]
    system = platform.node(), platform.release(), platform.machine()
    return [system, visible_gpus(), [file.read_text() for file in files]]


def claim_gpu() -> int:
    """Reserve a GPU that no other job of this user holds, until exit, and return its index."""
    from filelock import FileLock, Timeout

    for index, name in enumerate(visible_gpus()):
        file = f"roundtrip-audit-{os.getuid()}-gpu-{name}".replace("/", "-")
        lock = FileLock(Path(tempfile.gettempdir(), file), blocking=False)
        with suppress(Timeout):
            lock.acquire()
            atexit.register(lock.release)  # which also keeps it from being collected
            return index
    return 0


def free_gb(folder: Path) -> float:
    existing = next(filter(Path.exists, (folder.absolute(), *folder.absolute().parents)))
    return shutil.disk_usage(existing).free / 1e9


def need_to_write(folder: Path) -> None:
    if folder.exists() and not os.access(folder, os.W_OK):
        raise AuditError(f"{folder} is read-only. Make it writable, or choose another `out`.")


def need_room(folder: Path, needed: float, alternative: str) -> None:
    if (free := free_gb(folder)) < needed:
        raise AuditError(
            f"The disk of {folder} has {free:.2f} GB free, and this run needs {needed:.2f}. "
            f"Make room, or {alternative}."
        )
