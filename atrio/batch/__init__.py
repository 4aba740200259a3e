"""Measure a cohort: one row a study, and a gallery to check them by."""

from atrio.batch.cohort import CohortSummary, measure_cohort

__all__ = ["CohortSummary", "measure_cohort"]
