"""The `Rules` of a biplane case, whose delineation is a set of outlines."""

from atrio_app.cases.outlines.changes import carried_over, describe, provenance, verdicts
from atrio_app.cases.outlines.editing import blank, check_signable, edited, review

__all__ = [
    "blank",
    "carried_over",
    "check_signable",
    "describe",
    "edited",
    "provenance",
    "review",
    "verdicts",
]
