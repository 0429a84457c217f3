"""Judge the hosts on all cores. One that fails is reported, and the others go on."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from typing import Any, NamedTuple

from agent.errors import UserError, cause_of
from agent.offline.inputs.loading import NoRowsError
from agent.offline.terminal import collected_notes
from agent.offline.trial.candidates import Candidate
from agent.offline.trial.outcome import Outcome
from agent.runtime.worker import start_thread
from agent.sources.prometheus.client import UnavailableError

FORK = multiprocessing.get_context("fork")  # So that workers need neither imports nor pickled jobs.
UNANSWERED_IN_A_ROW = 6  # Hosts, each after its retries. Then the server is taken to be gone.
NOT_TRIED = "not tried, as the server stopped answering"
KILLED = "a worker was killed, perhaps for memory; try fewer --jobs"

Judge = Callable[[Candidate], Outcome]


class Failure(NamedTuple):
    host: str
    cause: str
    is_unanswered: bool = False


class Absence(NamedTuple):
    """The server's index knew the host only from around that time."""

    host: str


Result = Outcome | Failure | Absence
_work: tuple[Mapping[int, Candidate], Judge, Any]  # In a worker.


def judge_all(
    candidates: Sequence[Candidate], judge: Judge, jobs: int, before_pool: Callable[[], None]
) -> Iterator[Result]:
    """One for each candidate, as they get done."""
    left, unanswered = dict(enumerate(candidates)), 0
    while left:  # Again after a worker was killed, which ends the whole pool.
        before_pool()
        with closing(_in_one_pool(left.copy(), judge, jobs)) as results:
            for place, result in results:
                del left[place]
                yield result
                unanswered = unanswered + 1 if isinstance(result, Failure) and result.is_unanswered else 0
                if unanswered == UNANSWERED_IN_A_ROW:
                    yield from (Failure(each.name, NOT_TRIED) for each in left.values())
                    return


def _in_one_pool(
    candidates: Mapping[int, Candidate], judge: Judge, jobs: int
) -> Generator[tuple[int, Result]]:
    """If it breaks, those that were not begun get no result."""
    earlier, begun = set(multiprocessing.active_children()), FORK.RawArray("b", max(candidates) + 1)
    begun[min(candidates)] = True  # So that each pool gets somewhere.
    pool = ProcessPoolExecutor(min(jobs, len(candidates)), FORK, _begin_work, (candidates, judge, begun))
    try:
        waiting = {pool.submit(_judge_one, place): place for place in candidates}
        for future in as_completed(waiting):
            place = waiting.pop(future)
            try:
                yield place, future.result()
            except BrokenProcessPool:
                if begun[place]:
                    yield place, Failure(candidates[place].name, KILLED)
    finally:
        for worker in set(multiprocessing.active_children()) - earlier:
            worker.kill()
        pool.shutdown()


def _begin_work(candidates: Mapping[int, Candidate], judge: Judge, begun: Any) -> None:
    global _work
    _work = candidates, judge, begun
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends its workers.
    start_thread(_end_with_parent, "orphan")


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _judge_one(place: int) -> Result:
    candidates, judge, begun = _work
    name, begun[place] = candidates[place].name, True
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
    # Without the source, so that alike ones match.
    outcome.notes = [note.partition(": ")[2] for note in notes]
    return outcome
