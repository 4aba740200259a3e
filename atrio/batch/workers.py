"""Spread jobs over this machine's cores or a Dask cluster, a few at a time."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice

from atrio.batch.job import Job
from atrio.batch.rows import failed_row
from atrio.batch.work import Outcome
from atrio.errors import AtrioError

Work = Callable[[Job], list[Outcome]]
Done = Iterator[tuple[Job, list[Outcome]]]

_CRASHED = "The worker died on this study, perhaps for lack of memory."


def on_this_machine(work: Work, jobs: Iterable[Job], workers: int | None) -> Done:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = workers or usable or 1
    waiting = iter(jobs)
    while suspects := (yield from _in_processes(work, waiting, workers)):
        _require_workers_to_start()
        # One dying worker takes the pool with it, so try its neighbours' jobs again, each alone.
        for job in suspects:
            if (yield from _in_processes(work, iter([job]), 1)):
                yield job, [Outcome(failed_row(job.name, _CRASHED))]


def _in_processes(
    work: Work, jobs: Iterator[Job], workers: int
) -> Generator[tuple[Job, list[Outcome]], None, list[Job]]:
    """Returns the jobs that were under way, if a worker dies."""
    running: dict[Future[list[Outcome]], Job] = {}
    pool = _pool(workers)
    try:
        for future in _completed(pool, work, jobs, running, lambda: 2 * workers):
            yield running[future], future.result()
    except BrokenProcessPool:
        return list(running.values())
    finally:
        pool.shutdown(cancel_futures=True)
    return []


def _require_workers_to_start() -> None:
    with _pool(1) as pool:
        if pool.submit(os.getpid).exception():
            raise AtrioError(
                "The worker processes cannot start. In a script, call `measure_cohort` under "
                '`if __name__ == "__main__":`.'
            )


def _pool(workers: int) -> ProcessPoolExecutor:
    # Not forked: ONNX Runtime's threads do not survive it.
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)


def _start_worker() -> None:
    def end_with_the_batch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the batch to handle.
    threading.Thread(target=end_with_the_batch, daemon=True).start()


def on_dask(work: Work, jobs: Iterable[Job], scheduler: str) -> Done:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise AtrioError("--scheduler needs Atrio's `dask` extra: pip install '.[dask]'") from error

    running: dict[Future[list[Outcome]], Job] = {}
    with Client(scheduler, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        pool = client.get_executor(pure=False)

        def room() -> int:
            return 2 * sum(client.nthreads().values()) or 2  # Workers may join and leave.

        for future in _completed(pool, work, iter(jobs), running, room):
            job = running[future]
            try:
                outcomes = future.result()
            except KilledWorker:
                outcomes = [Outcome(failed_row(job.name, _CRASHED))]
            except Exception as error:
                raise AtrioError(
                    f"The cluster failed ({type(error).__name__}). Check that its workers have "
                    "this version of Atrio, and run the command again to resume."
                ) from error
            yield job, outcomes


def _completed(
    pool: Executor,
    work: Work,
    jobs: Iterator[Job],
    running: dict[Future[list[Outcome]], Job],
    room: Callable[[], int],
) -> Iterator[Future[list[Outcome]]]:
    """Keep only `room` jobs in `running`, so that memory does not grow with the cohort."""
    while True:
        for job in islice(jobs, max(0, room() - len(running))):
            unsent: Future[list[Outcome]] = Future()
            running[unsent] = job  # So that it is not lost if the pool has just broken.
            running[pool.submit(work, job)] = job
            del running[unsent]
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            yield future
            del running[future]
