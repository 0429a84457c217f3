"""The operator's answers: which incidents were expected."""

from pathlib import Path

from agent.errors import UserError, cause_of
from agent.incidents.incident import Incident
from agent.store.answers import ANSWERS_FILE, load_answers, save_answers

MOST_ANSWERS = 500


class Answers:
    """A file that cannot be used is never written over. Until it is mended, nothing is expected."""

    def __init__(self, state_folder: Path) -> None:
        self._path, self.problem = state_folder / ANSWERS_FILE, ""
        self.expected: tuple[Incident, ...] = ()
        try:
            self.expected = load_answers(self._path)
        except (OSError, UserError) as error:
            self.problem = (
                cause_of(error) if isinstance(error, UserError) else f"{self._path}: {error.strerror}"
            )

    def add(self, incident: Incident) -> None:
        if len(others := self._without(incident.number)) >= MOST_ANSWERS:
            raise UserError(f"{MOST_ANSWERS} incidents are expected already; undo some first")
        # The answer that ended a silence is the one that knows which.
        earlier = [each for each in self.expected if each.number == incident.number and each.silent_features]
        self._save((*others, earlier[0] if earlier and not incident.silent_features else incident))

    def withdraw(self, number: int) -> None:
        if len(others := self._without(number)) == len(self.expected):
            raise UserError(self.problem or f"incident {number} is not among the expected ones")
        self._save(others)

    def restore(self) -> None:
        """After the state folder was deleted."""
        if self.expected:
            self._save(self.expected)

    def _without(self, number: int) -> tuple[Incident, ...]:
        return tuple(each for each in self.expected if each.number != number)

    def _save(self, expected: tuple[Incident, ...]) -> None:
        if self.problem:
            raise UserError(f"{self.problem}; mend or remove it, and restart the agent")
        try:
            save_answers(self._path, expected)
        except OSError as error:
            raise UserError(
                f"nothing was changed, as {self._path} cannot be written: {error.strerror}"
            ) from None
        self.expected = expected
