"""A server that runs as a child process."""

import os
import signal
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import requests

from atrio.errors import AtrioError

START_TIMEOUT_S = 300
STOP_TIMEOUT_S = 30


@dataclass
class Service:
    name: str
    command: Sequence[str]
    environment: Mapping[str, str] = field(repr=False)
    ports: Sequence[int]
    ready_url: str
    """Any HTTP reply from here, even a refusal, shows that the server has started."""
    log: Path
    process: subprocess.Popen[bytes] | None = field(default=None, init=False)

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def require_free_ports(self) -> None:
        for port in self.ports:
            try:
                socket.create_server(("127.0.0.1", port)).close()
            except OSError as error:
                raise AtrioError(
                    f"{self.name} cannot use port {port}: {os.strerror(error.errno or 0)}. "
                    "Stop the program that holds it, or choose another (see `atrio up --help`)."
                ) from error

    def launch(self) -> None:
        self.require_free_ports()
        self.log.touch(mode=0o600)
        with self.log.open("ab") as log:
            # A session of its own keeps Ctrl-C from it, so that servers stop in order;
            # setpriv stops it if we are killed, so that no orphan holds the port.
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", "--", *self.command],
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.running and time.monotonic() < deadline:
            if self._answers():
                return
            time.sleep(0.1)
        self.stop()
        raise AtrioError(f"{self.name} did not start. {self.last_words()}")

    def start(self) -> None:
        self.launch()
        self.wait_until_ready()

    def stop(self) -> None:
        if self.process is not None:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_TIMEOUT_S)
        self.kill()

    def kill(self) -> None:
        """End it at once, with any children of its own."""
        if self.process is not None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def last_words(self) -> str:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 4096))
            lines = log.read().decode(errors="replace").splitlines()
        return "\n  ".join([f"The end of {self.log}:", *lines[-8:]])

    def _answers(self) -> bool:
        with requests.Session() as session:
            session.trust_env = False
            try:
                session.get(self.ready_url, timeout=5)
            except requests.exceptions.SSLError:
                return True  # It speaks TLS, with a certificate made out to its public name.
            except requests.RequestException:
                return False
        return True

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
