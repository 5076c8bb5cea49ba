"""The one exception that reaches users as a message rather than a traceback."""


class AuditError(Exception):
    """Something that the user can mend. The message names the cause and, where known, the fix."""
