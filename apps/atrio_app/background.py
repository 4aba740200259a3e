"""A thread that works through a queue kept in the database."""

import logging
from collections.abc import Callable
from threading import Event, Thread

log = logging.getLogger(__name__)

_LOOK_AGAIN_S = 0.5
_AFTER_AN_ERROR_S = 2


class Loop(Thread):
    """Calls `step` until it finds nothing to do, then waits to be woken or for work to fall due.

    A daemon, since every step is safe to cut short: its work stays queued until it is stored.
    """

    def __init__(self, name: str, step: Callable[[], bool]) -> None:
        super().__init__(name=name, daemon=True)
        self._step = step
        self._woken = Event()
        self._stopping = Event()
        self._failing = False

    @property
    def stalled(self) -> bool:
        return self._failing or not self.is_alive()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopping.set()
        self._woken.set()

    def run(self) -> None:
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                worked, self._failing = self._step(), False
                if not worked:
                    self._woken.wait(_LOOK_AGAIN_S)
            except Exception:
                if not self._failing and not self._stopping.is_set():
                    log.exception("The %s queue will keep trying", self.name)
                self._failing = True
                self._stopping.wait(_AFTER_AN_ERROR_S)
