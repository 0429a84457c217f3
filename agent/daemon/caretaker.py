"""Keep the control socket open, and bring the state folder back if it is deleted."""

import logging
import os
import signal

from agent.daemon.judging.monitor import Monitor
from agent.daemon.records.answers import Answers
from agent.daemon.storage.checkpoints import Checkpoints
from agent.daemon.storage.handover import is_made_by_systemd
from agent.errors import UserError, cause_of
from agent.runtime.control import Commands, ControlSocket

log = logging.getLogger(__name__)


class Caretaker:
    def __init__(
        self,
        checkpoints: Checkpoints,
        monitor: Monitor,
        commands: Commands,
        answers: Answers,
        rows_between_looks: int,
    ) -> None:
        self.wants_restart, self._answers = False, answers
        self._folder, self._worker, self._monitor = checkpoints.folder, checkpoints.worker, monitor
        self._socket, self._rows = ControlSocket(self._folder.path, commands), 0
        self._rows_between_looks, self._has_complained = rows_between_looks, False
        self._open()

    def look_now_and_then(self, rows: int) -> None:
        """Off the loop, as the disk may hang."""
        self._rows += rows
        if self._rows >= self._rows_between_looks and self._worker.finish(timeout=0):
            self._rows = 0
            self._worker.submit(self._look)

    def _look(self) -> None:
        if self.wants_restart:
            return
        if self._socket.is_open:
            if self._folder.save_succeeded and not self._folder.file.exists():
                self._monitor.save()
        elif self._folder.is_gone and is_made_by_systemd(self._folder):
            log.warning("restarting, as %s is gone and only systemd can make it again", self._folder.path)
            self.wants_restart = True
            os.kill(os.getpid(), signal.SIGTERM)
        elif self._open():
            log.warning("the control socket in %s is open again", self._folder.path)
            self._monitor.save()
            self._folder.note_maintenance(self._monitor.snapshot().maintenance_end)
            self._answers.restore()

    def _open(self) -> bool:
        try:
            self._folder.claim()
            self._socket.open()
        except (OSError, UserError) as error:
            if not self._has_complained:
                cause = cause_of(error)
                log.error("maintenance, relearn and reload cannot reach %s: %s", self._folder.path, cause)
            self._has_complained = True
            return False
        self._has_complained = False
        return True
