"""Errors that the user can mend. They are shown as one message, without a traceback."""

# A host that is short of memory raises these from anywhere. They say nothing of the input.
SHORTAGES = (MemoryError, ImportError, SystemError)


class UserError(Exception):
    """Bad input or surroundings. The message names the file, line or key, and the cause."""


class ConfigError(UserError):
    """A bad config, which no restart will mend."""


def cause_of(error: Exception) -> str:
    """Without the number and the file that an OSError would show."""
    if isinstance(error, MemoryError):
        return "out of memory"
    return error.strerror if isinstance(error, OSError) and error.strerror else str(error)
