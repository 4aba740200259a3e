"""A child process that does one job at a time, and is replaced if it dies or hangs."""

import logging
import multiprocessing
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import BoundedSemaphore, Lock
from typing import Concatenate, ParamSpec, TypeVar

from pebble import ProcessExpired, ProcessPool

from atrio.errors import AtrioError
from atrio_app.logs import configure_logging
from atrio_app.settings import Settings

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")

_MAX_WAITING = 12
"""Each caller holds one of the server's 40 threads while it waits, and signing needs some too."""


class CrashError(AtrioError):
    """The job ended without a result or a reason of its own."""


class BusyError(AtrioError):
    pass


class Worker:
    """Keeps decoders and the model, which may crash or hold the GIL, out of the server."""

    def __init__(self, settings: Settings, prepare: Callable[[], None] = configure_logging) -> None:
        self._settings, self._prepare = settings, prepare
        self._turn = Lock()
        self._places = BoundedSemaphore(_MAX_WAITING)
        self._pool = self._new_pool()

    def run(
        self, job: Callable[Concatenate[Settings, P], T], *args: P.args, **options: P.kwargs
    ) -> T:
        limit_s = self._settings.analysis.timeout_s
        with self._in_line(), self._turn:
            try:
                future = self._pool.schedule(
                    _logged, (job, self._settings, *args), options, limit_s
                )
                result: T = future.result()
            except TimeoutError as error:
                raise CrashError(f"The analysis was stopped after {limit_s:g} s.") from error
            except (ProcessExpired, RuntimeError) as error:
                # A child killed while it holds the pool's lock leaves the whole pool unusable.
                self.stop()
                self._pool = self._new_pool()
                raise CrashError("The analysis crashed, or ran out of memory.") from error
        return result

    def stop(self) -> None:
        self._pool.stop()  # type: ignore[no-untyped-call]
        self._pool.join()

    @contextmanager
    def _in_line(self) -> Iterator[None]:
        if not self._places.acquire(blocking=False):
            raise BusyError("Too many requests are waiting for the model. Try again shortly.")
        try:
            yield
        finally:
            self._places.release()

    def _new_pool(self) -> ProcessPool:
        spawn = multiprocessing.get_context("spawn")  # A fork would copy torch and the threads.
        return ProcessPool(1, initializer=self._prepare, context=spawn)


def yield_to_reviews() -> None:
    """Prepare a process that nobody waits for. Threads that it starts later inherit this."""
    os.nice(10)
    configure_logging()


def _logged(job: Callable[..., T], *args: object, **options: object) -> T:
    try:
        return job(*args, **options)
    except AtrioError:
        raise
    except Exception as error:
        log.exception("%s failed", job.__name__)
        message = f"The analysis met an error ({type(error).__name__}); see the server's log."
        raise CrashError(message) from None
