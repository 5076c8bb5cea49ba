"""The lock on an output folder. The operating system frees it even if its holders are killed."""

import errno
import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal

from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import digest


def settings_digest(config: Config) -> str:
    return digest(config.model_dump(mode="json"))


@contextmanager
def locked(config: Config, if_taken: Literal["refuse", "wait", "join"]) -> Iterator[bool]:
    """Hold the output folder's lock, and yield whether this process is its first holder.

    A run shares the lock with its jobs, which can outlive it. Joining needs the run's settings.
    """
    path, settings = config.layout.lock, settings_digest(config)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        if first := _take(file, fcntl.LOCK_EX | (0 if if_taken == "wait" else fcntl.LOCK_NB)):
            file.truncate(0)
            print(settings, end="", file=file, flush=True)
        if first or if_taken == "join":
            _take(file, fcntl.LOCK_SH)
        if not first and (if_taken != "join" or path.read_text() != settings):
            raise AuditError(
                f"Another run, or one of its jobs, is still working in {config.out}. "
                "Wait for it to end, or choose another `out`."
            )
        try:
            yield first
        finally:
            _take(file, fcntl.LOCK_UN)  # closing would leave it with a user's forked workers


def _take(file: IO[str], how: int) -> bool:
    try:
        fcntl.flock(file, how)
    except OSError as error:
        return error.errno in (errno.ENOSYS, errno.ENOLCK)  # some clusters' disks have no locks
    return True
