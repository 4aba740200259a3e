"""Synthetic cardiac MR: one beating heart in a torso, whose left atrial volume is known."""

from sample_data.scanner import SampleFrame, render
from sample_data.study import SampleCine, SampleStudy, write_study

__all__ = ["SampleCine", "SampleFrame", "SampleStudy", "render", "write_study"]
