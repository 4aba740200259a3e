"""Time and memory of a cold `atrio segment` on a 640 × 640 × 88 scan, as NIfTI and as DICOM.

python benchmarks/segment.py
"""

import subprocess
import sys
import tempfile
from dataclasses import replace
from datetime import date
from multiprocessing import Process
from pathlib import Path

import cv2
import nibabel
import numpy as np

from atrio.reading.scans import open_scans
from sample_data.dicom import Image
from sample_data.scanner import grid_through
from sample_data.study import SeriesWriter, study_header
from sample_data.subject import make_subject
from sample_data.volume import Block, atrium_centre_mm, late_gadolinium


def write_scan(folder: Path) -> None:
    subject = late_gadolinium(make_subject(0))
    centre_mm, up = atrium_centre_mm(subject), np.array([0, 0, 1.0])
    coarse = Block(subject, grid_through(centre_mm, up, (200, 200), (2, 2)), 88, 1.25)
    fine = grid_through(centre_mm, up, (640, 640), (0.625, 0.625))
    images = [
        Image(
            replace(fine, origin_mm=fine.origin_mm + up * 1.25 * (k - 43.5)),
            cv2.resize(x, fine.matrix),
        )
        for k, x in enumerate(coarse.image(0.75).voxels.T)
    ]
    header = study_header(subject, "benchmark", date(2025, 3, 14), None)
    SeriesWriter(folder, subject, header, False, False).write("dicom", 1, "lge", images, lge=True)
    study = open_scans(folder / "dicom")
    [scan] = study.scans
    voxels = study.voxels(scan)[0].T.astype(np.int16)
    nibabel.Nifti1Image(voxels, scan.lattice.affine).to_filename(folder / "scan.nii.gz")


def cost(*arguments: object) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time, and peak megabytes."""
    # GNU time stands between, since a direct child inherits this process's peak memory.
    command = ["/usr/bin/time", "-f", "%e %U %S %M", sys.executable, *map(str, arguments)]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    wall_s, user_s, system_s, kilobytes = map(float, report.split()[-4:])
    return wall_s, user_s + system_s, kilobytes / 1024


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        writer = Process(target=write_scan, args=[folder])  # A child would inherit our peak memory.
        writer.start()
        writer.join()
        load = "import nibabel, sys; nibabel.load(sys.argv[1]).get_fdata(dtype='f4')"
        _, loading_s, _ = cost("-c", load, folder / "scan.nii.gz")
        for source in ("scan.nii.gz", "dicom"):
            command = ("-m", "atrio", "segment", folder / source, "--out", folder / "mask.nii.gz")
            wall_s, cpu_s, peak_mb = cost(*command)
            print(
                f"{source}: {wall_s:.1f} s, {peak_mb:.0f} MB, {cpu_s:.1f} s of processor time "
                f"({cpu_s / loading_s:.1f} times that of only loading the NIfTI file)"
            )


if __name__ == "__main__":
    main()
