"""Errors that the user can mend. They are shown as one message, without a traceback."""


class UserError(Exception):
    """Bad input or surroundings. The message names the file, line or key, and the cause."""


class ConfigError(UserError):
    """A bad config, which no restart will mend."""
