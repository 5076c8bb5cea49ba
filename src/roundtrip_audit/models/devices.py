"""Where models run: choosing and trying a device, and spreading work over the CPU's cores."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import starmap
from typing import Any

import psutil
import torch
import torch.nn.functional as F

from roundtrip_audit.config.hardware import claim_gpu, this_machine
from roundtrip_audit.config.paths import package_digest
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.hub import revision
from roundtrip_audit.records import Json, digest
from roundtrip_audit.store.artifacts import write_text
from roundtrip_audit.store.hashing import user_cache

CPU = torch.device("cpu")
DEVICE_TOLERANCE = 1e-2  # of a vector's length; wide enough for CUDA's TF32

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    device: torch.device
    note: str | None = None  # why this is not the device that the user would expect

    def describe(self) -> Json:
        return {"device": self.device.type} | ({"device_note": self.note} if self.note else {})


@cache
def place(setting: str) -> Placement:
    """Choose the device for a setting. `auto` takes CUDA or MPS if it passes a numerical trial."""
    device = _find(setting)
    if setting == "auto" and device != CPU:
        x = torch.randn(64, 64, generator=torch.Generator().manual_seed(0))
        if fault := fault_of(lambda: [_trial_layer(x.to(device))], [_trial_layer(x)]):
            return on_cpu(f"{device.type} failed a trial: {fault}")
    return Placement(device)


def _trial_layer(x: torch.Tensor) -> torch.Tensor:
    return F.layer_norm((x @ x.T / len(x)).softmax(dim=1) @ x, x.shape[1:]).cpu()


def on_cpu(reason: str) -> Placement:
    return after_failure(reason, CPU, "auto")


def after_failure(reason: str, device: torch.device, setting: str) -> Placement:
    """The device after a failed trial: the CPU, unless the setting names the failed device."""
    if setting == "auto":
        device, note = CPU, f"the CPU is used, since {reason}"
    else:
        note = f"it is used because `device` names it, though {reason}"
    log.warning("Device: %s", note)
    return Placement(device, note)


def after_trial(
    name: str,
    device: torch.device,
    setting: str,
    compute_on: Callable[[torch.device], Sequence[torch.Tensor]],
) -> torch.device:
    """Choose a model's device by comparing its results with the CPU's. A pass is cached on disk."""
    if device == CPU:
        return CPU
    code = torch.__version__, version("transformers"), package_digest()
    deciding = digest(revision(name), str(device), this_machine(), code)
    if not (passed := user_cache() / "roundtrip-audit" / "device-trials" / deciding).exists():
        if fault := fault_of(lambda: compute_on(device), compute_on(CPU)):
            reason = f"{device.type} failed {name}'s trial against the CPU: {fault}"
            return after_failure(reason, device, setting).device
        with suppress(OSError):  # a cluster's nodes may have no writable home
            write_text(passed, "")
    return device


@contextmanager
def inference() -> Iterator[None]:
    """Run a model with no gradients and with CUDA's quick settings, then restore the caller's.

    TF32 is allowed, as in sonar-space. cuDNN's attention is not, since it plans each new shape.
    """
    cuda = torch.backends.cuda
    precision, cudnn = cuda.matmul.fp32_precision, cuda.cudnn_sdp_enabled()
    cuda.matmul.fp32_precision = "tf32"
    cuda.enable_cudnn_sdp(False)
    try:
        with torch.inference_mode():
            yield
    finally:
        cuda.matmul.fp32_precision = precision
        cuda.enable_cudnn_sdp(cudnn)


def fault_of(
    compute: Callable[[], Iterable[Any]],
    expected: Iterable[Any],
    mismatch: str = "its arithmetic differs from the CPU's",
    tolerance: float = DEVICE_TOLERANCE,
) -> str | None:
    """None if `compute` gives the `expected` texts or arrays, or else `mismatch` or its error."""

    def is_close(found: Any, right: Any) -> bool:
        if isinstance(right, str):
            return found == right
        gap, length = (torch.as_tensor(each).norm() for each in (found - right, right))
        return bool(gap <= tolerance * length)

    try:
        return None if all(starmap(is_close, zip(compute(), expected, strict=True))) else mismatch
    except Exception as error:  # drivers and back ends raise errors of many kinds
        return cause(error)


def cause(error: Exception) -> str:
    return str(error).strip().split("\n")[0] or type(error).__name__


def free_memory(device: torch.device) -> int:
    """Count a device's free bytes, after emptying PyTorch's cache of unused memory."""
    if device.type == "cpu":
        return psutil.virtual_memory().available
    if device.type == "mps":
        torch.mps.empty_cache()
        return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    torch.cuda.empty_cache()
    return torch.cuda.mem_get_info(device)[0]


def has_bf16(device: torch.device) -> bool:
    """Whether the device has bf16 in hardware. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == CPU and torch.cpu._is_avx512_bf16_supported()


def _find(setting: str) -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if setting == "auto":
        setting = next(name for name, present in available.items() if present)
    if setting == "cuda" and available["cuda"]:
        setting = f"cuda:{claim_gpu()}"
    device = torch.device(setting)
    if not available[device.type] or (device.index or 0) >= max(torch.cuda.device_count(), 1):
        raise AuditError(f"device is {setting}, but PyTorch finds none here; try `device: auto`")
    return device


def in_threads(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Map `work` over items, each on one core, since an item's steps are too short to split."""
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(threads, "model", torch.set_num_threads, (1,)) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(threads)
