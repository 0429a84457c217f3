"""The parts that keep and hand out records, put together, and the commands that reach them."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from agent.config.settings import Config
from agent.daemon.records.answers import Answers
from agent.daemon.records.draft import Draft
from agent.daemon.records.keeper import Keeper
from agent.daemon.records.library import Library
from agent.daemon.records.resumption import resume
from agent.daemon.records.shelf import Shelf
from agent.frame import Frame
from agent.incidents.incident import Incident
from agent.pipeline import State
from agent.runtime.control import Commands

log = logging.getLogger(__name__)


class Desk:
    def __init__(self, state_folder: Path, config: Config) -> None:
        self.shelf, self.answers = Shelf(state_folder, config.incidents.max_megabytes), Answers(state_folder)
        self._step = config.sampling.interval
        self.keeper = Keeper(self._step, self.shelf)
        self.library = Library(self.shelf, self.answers, self._drafts, config.timezone)
        if self.answers.problem:
            log.error("no incident is expected for now: %s", self.answers.problem)

    @property
    def expected(self) -> tuple[Incident, ...]:
        return self.answers.expected

    def resume(self, state: State | None, first: Frame) -> State | None:
        """Gives the state with the incidents that only the records knew of."""
        try:
            resumed, recovered = resume(self.shelf, state or State(self._step), first)
            self.keeper = Keeper(self._step, self.shelf, recovered)
        except Exception:  # Whatever the folder holds, the host must be watched.
            log.exception("the last run's records could not be taken up")
            return state
        return resumed if state or resumed.incidents else None

    def _drafts(self) -> list[Draft]:
        return list(filter(None, [self.keeper.draft()]))

    def reconfigure(self, config: Config) -> None:
        self.shelf.megabytes, self.library.zone = config.incidents.max_megabytes, config.timezone

    def commands(self, apply: Callable[[tuple[Incident, ...]], None]) -> Commands:
        """`apply` gives the expected incidents to the verdict."""

        def expect(number: int) -> dict[str, Any]:
            self.answers.add(incident := self.library.record(number).story.incident)
            log.info("incident %d was expected", number)
            apply(self.expected)
            return incident.to_document()

        def undo(number: int) -> None:
            self.answers.withdraw(number)
            log.info("incident %d is no longer taken as expected", number)
            apply(self.expected)

        return {"expect": expect, "undo": undo, **self.library.commands()}
