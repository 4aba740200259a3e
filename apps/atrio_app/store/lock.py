"""One server to a state folder, since two would each send every result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from atrio.errors import AtrioError


@contextmanager
def sole_use(state: Path) -> Iterator[None]:
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        held = FileLock(state / "server.lock").acquire(timeout=2)
    except Timeout as error:
        raise AtrioError(f"An Atrio server is using {state}; stop it first.") from error
    with held:
        yield
