"""A resumable download, whose file appears under its final name only once it is complete."""

import time
from pathlib import Path

from filelock import FileLock

from roundtrip_audit.errors import AuditError
from roundtrip_audit.progress import Progress
from roundtrip_audit.store.hashing import file_sha256

CONNECT_AND_READ_SECONDS = (5, 20)


def download(url: str, target: Path, sha256: str | None) -> None:
    # fairseq2 takes any file in the target's folder for the asset, so work beside that folder.
    partial = target.parent.with_name(f"{target.parent.name}-{target.name}.partial")
    partial.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(partial.with_suffix(".lock")):
        if target.exists():
            return
        partial.touch()
        furthest = partial.stat().st_size
        while problem := _continue(url, partial):
            if partial.stat().st_size <= furthest:
                raise AuditError(f"{url} can't be downloaded: {problem}")
            furthest = partial.stat().st_size
            time.sleep(0.2)
        if sha256 and (actual := file_sha256(partial)) != sha256:
            partial.unlink()
            raise AuditError(f"{url} arrived with SHA-256 {actual}, not {sha256}")
        target.parent.mkdir(exist_ok=True)
        partial.replace(target)


def _continue(url: str, partial: Path) -> str | None:
    """Fetch the rest of the file. Returns what went wrong, if anything did."""
    import requests  # every job imports this module, and few download

    have = partial.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with requests.get(
            url, headers=headers, stream=True, timeout=CONNECT_AND_READ_SECONDS
        ) as response:
            if response.status_code == 416:  # nothing lies past what we have
                if response.headers.get("Content-Range") == f"bytes */{have}":
                    return None
                partial.write_bytes(b"")
            response.raise_for_status()
            have = have if response.status_code == 206 else 0
            rest = int(response.headers.get("Content-Length", 0))
            total = rest and have + rest
            name = url.rsplit("/", 1)[-1]
            with (
                partial.open("ab" if have else "wb") as file,
                Progress(f"Downloading {name}", total, done=have, in_bytes=True) as progress,
            ):
                for chunk in response.iter_content(1 << 16):
                    progress.advance(file.write(chunk))
    except requests.HTTPError as error:
        return f"the server answered {error.response.status_code}"
    except requests.RequestException as error:
        return f"no connection, or it broke off ({type(error).__name__})"
    return None
