"""Doubts that follow from the outlines alone."""

from atrio.measurement.section import MeasuredTracing, UnmeasurableError, measure_tracing
from atrio.results import LengthConstruction, Tracing
from atrio.study import Caution, View


def tracing_warnings(tracing: Tracing, view: View) -> list[Caution]:
    """The doubts about one view, without the other."""
    try:
        return view_warnings(measure_tracing(tracing, LengthConstruction.CENTRE_OF_MASS), view)
    except UnmeasurableError as error:
        return [unmeasurable(error, view)]


def unmeasurable(error: UnmeasurableError, view: View) -> Caution:
    message = f"The end-systolic {view} outline {error}, so there is no volume. Draw or correct it."
    return Caution("outline-unmeasurable", message, view)


def view_warnings(measured: MeasuredTracing, view: View) -> list[Caution]:
    return []


def pair_warnings(two: MeasuredTracing, four: MeasuredTracing) -> list[Caution]:
    return []
