"""Synthetic cardiac MR: one beating heart in a torso, whose left atrial volume is known."""

from sample_data.scanner import SampleFrame, render
from sample_data.study import SampleCine, SampleStudy, write_study
from sample_data.volume import SampleVolume, render_volume

__all__ = [
    "SampleCine",
    "SampleFrame",
    "SampleStudy",
    "SampleVolume",
    "render",
    "render_volume",
    "write_study",
]
