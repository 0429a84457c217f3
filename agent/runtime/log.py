"""The log: one line for each message, with its priority where the journal reads it."""

import logging
import os
import sys

from agent.text import printable

_JOURNAL_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3, logging.CRITICAL: 2}


class _OneLine(logging.Formatter):
    def __init__(self) -> None:
        super().__init__()
        stream = os.fstat(2)
        self._to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        if self._to_journal:
            return f"<{_JOURNAL_PRIORITIES.get(record.levelno, 7)}>{printable(record.message)}"
        moment = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        return f"{moment} {record.levelname.lower():7} {printable(record.message)}"


def start_logging() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_OneLine())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
