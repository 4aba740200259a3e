"""Errors as text that repeats nothing of the input, which may be a password or a patient's."""

import traceback
from collections.abc import Mapping, Sequence
from typing import Any


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """The first of pydantic's findings, each with its place."""
    findings = []
    for error in errors[:3]:
        place = ".".join(str(part)[:80] for part in error["loc"])
        message = error["msg"].removeprefix("Value error, ")
        if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            message = "there is no such key"
        findings.append(f"{place}: {message}" if place else message)
    return "; ".join(findings)


def anonymous_trace(error: BaseException) -> str:
    """An exception's type and stack for the log. Its message may hold a URL, and so a study UID."""
    return f"{type(error).__name__}\n{''.join(traceback.format_tb(error.__traceback__))}".rstrip()
