"""From outlines to numbers. Every figure that Atrio shows or sends comes from `measure`."""

from atrio.measurement.biplane import measure
from atrio.measurement.correction import carry
from atrio.measurement.reference import read_reference_table, reference_for
from atrio.measurement.timing import paired_frame

__all__ = ["carry", "measure", "paired_frame", "read_reference_table", "reference_for"]
