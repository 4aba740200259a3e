"""Synthetic cardiac MR: one beating heart in a torso, whose left atrial volume is known."""

from sample_data.scan_study import SampleScan, write_scan_study
from sample_data.scanner import SampleFrame, render
from sample_data.study import SampleCine, SampleStudy, write_study
from sample_data.volume import SampleVolume, render_volume

__all__ = [
    "SampleCine",
    "SampleFrame",
    "SampleScan",
    "SampleStudy",
    "SampleVolume",
    "render",
    "render_volume",
    "write_scan_study",
    "write_study",
]
