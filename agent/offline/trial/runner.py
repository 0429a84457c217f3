"""Judge the hosts on all cores. One that fails is reported, and the others go on."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import NamedTuple

from agent.errors import UserError, cause_of
from agent.offline.inputs.loading import NoRowsError
from agent.offline.terminal import collected_notes
from agent.offline.trial.candidates import Candidate
from agent.offline.trial.outcome import Outcome
from agent.runtime.worker import start_thread
from agent.sources.prometheus.client import UnavailableError

FORK = multiprocessing.get_context("fork")  # So that workers need neither imports nor pickled jobs.
UNANSWERED_IN_A_ROW = 6  # Hosts, each after its retries. Then the server is taken to be gone.

Judge = Callable[[Candidate], Outcome]


class Failure(NamedTuple):
    host: str
    cause: str
    is_unanswered: bool = False


class Absence(NamedTuple):
    """The server's index knew the host only from around that time."""

    host: str


Result = Outcome | Failure | Absence
_work: tuple[Sequence[Candidate], Judge]  # In a worker.


def judge_all(candidates: Sequence[Candidate], judge: Judge, jobs: int) -> Iterator[Result]:
    """One for each candidate, as they get done."""
    earlier, unanswered = set(multiprocessing.active_children()), 0
    pool = ProcessPoolExecutor(min(jobs, len(candidates)), FORK, _begin_work, (candidates, judge))
    try:
        waiting = {pool.submit(_judge_one, place): each.name for place, each in enumerate(candidates)}
        for future in as_completed(waiting):
            yield (result := _result_of(future, waiting.pop(future)))
            unanswered = unanswered + 1 if isinstance(result, Failure) and result.is_unanswered else 0
            if unanswered == UNANSWERED_IN_A_ROW:
                break
        yield from (Failure(name, "not tried, as the server stopped answering") for name in waiting.values())
    finally:
        for worker in set(multiprocessing.active_children()) - earlier:
            worker.kill()
        pool.shutdown()


def _result_of(future: Future[Result], name: str) -> Result:
    try:
        return future.result()
    except BrokenProcessPool:
        return Failure(name, "a worker was killed, perhaps for memory; try fewer --jobs")


def _begin_work(candidates: Sequence[Candidate], judge: Judge) -> None:
    global _work
    _work = candidates, judge
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends its workers.
    start_thread(_end_with_parent, "orphan")


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _judge_one(place: int) -> Result:
    candidates, judge = _work
    name = candidates[place].name
    try:
        with collected_notes() as notes:
            outcome = judge(candidates[place])
    except NoRowsError:
        return Failure(name, "; ".join(notes)) if notes else Absence(name)
    except (UserError, OSError, MemoryError) as error:
        file = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
        return Failure(name, file + cause_of(error), isinstance(error, UnavailableError))
    except Exception as error:
        return Failure(name, f"an internal error: {error!r}")
    outcome.notes = [
        note.partition(": ")[2] for note in notes
    ]  # Without the source, so that alike ones match.
    return outcome
