import socket
import time

_handed_out = set()


def free_port():
    """A port that is free now and that no other test was given."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _handed_out:
            _handed_out.add(port)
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
