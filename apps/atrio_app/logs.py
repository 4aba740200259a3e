"""Logging that cannot name a patient."""

import logging

from atrio_app.wording import anonymous_trace

_OURS = ("atrio_app", "uvicorn.error")


class AnonymousFormatter(logging.Formatter):
    """Libraries put URLs and DICOM values in their messages, so only the place is kept."""

    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.startswith(_OURS)
        message = record.getMessage().strip() if ours else f"at {record.filename}:{record.lineno}"
        if record.exc_info and record.exc_info[1]:
            message += f": {anonymous_trace(record.exc_info[1])}"
        return f"{self.formatTime(record)} {record.levelname} {record.name}: {message}"


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(AnonymousFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").setLevel(logging.ERROR)
    for name in _OURS:
        logging.getLogger(name).setLevel(logging.INFO)
