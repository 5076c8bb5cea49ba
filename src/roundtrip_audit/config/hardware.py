"""The cores and GPUs that jobs share, found without importing torch."""

import atexit
import os
import platform
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path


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
