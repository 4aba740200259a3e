import errno
import random
import socket
import time

# Below the kernel's own range, so that no connection takes a port while its server is down.
_PORTS = range(20_000, 32_000)
_claims = []


def free_port():
    """A port that is free now and that no test, in this process or another, was given."""
    while True:
        port = random.SystemRandom().choice(_PORTS)
        try:
            # An abstract socket's name has one holder on the machine, until that process ends.
            _claims.append(socket.create_server(f"\0atrio-port-{port}", family=socket.AF_UNIX))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
        else:
            return port


def eventually(look, what, timeout_s=180):
    """The first true value that `look` returns. `what` is text, or a function that gives it."""
    deadline = time.monotonic() + timeout_s
    while not (seen := look()):
        assert time.monotonic() < deadline, (
            f"waited in vain for {what() if callable(what) else what}"
        )
        time.sleep(0.1)
    return seen
