"""The one exception that reaches users as a message rather than a traceback."""

import errno


class AuditError(Exception):
    """Something that the user can mend. The message names the cause and, where known, the fix."""


class OwnCodeError(AuditError):
    """A fault in a plugin: a user's own codec, transform, judge or gate."""

    def __init__(self, message: str, their_traceback: str = "") -> None:
        super().__init__(message)
        self.their_traceback = their_traceback


class TooLong(AuditError):
    """A text does not fit in what a model can read."""


def one_line(error: Exception) -> str:
    """An AuditError's own message, or what the operating system refused and where."""
    if not isinstance(error, OSError) or not error.strerror:
        return " ".join(str(error).splitlines())
    where = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{where}{error.strerror}. Make room, and run again; finished work is kept."
    return where + error.strerror
