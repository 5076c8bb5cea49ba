"""Find what a text autoencoder makes up. The public API is the names in `__all__`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from roundtrip_audit.errors import AuditError

if TYPE_CHECKING:
    from roundtrip_audit.api import Audit, audit, check, compare, guard, judge, load
    from roundtrip_audit.mitigation.decoder import Decoder

__all__ = ["Audit", "AuditError", "Decoder", "audit", "check", "compare", "guard", "judge", "load"]


def __getattr__(name: str) -> Any:
    """Import the API on first use, so that the command line starts without loading pandas."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "mitigation.decoder" if name == "Decoder" else "api"
    return getattr(import_module(f"{__name__}.{module}"), name)
