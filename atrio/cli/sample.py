"""`atrio sample`: write a synthetic study whose volume is known."""

import json
from datetime import datetime
from pathlib import Path

import click

from atrio.errors import AtrioError


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--seed", type=click.IntRange(0, 10**9), default=0, help="Picks the person.")
@click.option("--volume-ml", type=click.IntRange(25, 300), help="The true LAVmax.")
@click.option("--patient-id", help="By default, SAMPLE- and the seed.")
@click.option("--date", type=click.DateTime(["%Y-%m-%d"]), default="2025-03-14", show_default=True)
@click.option("--frames", type=click.IntRange(10, 100), default=25, show_default=True)
@click.option("--enhanced", is_flag=True, help="Write each cine as one multi-frame file.")
@click.option("--no-kick", is_flag=True, help="No atrial contraction, as in atrial fibrillation.")
@click.option("--json", "as_json", is_flag=True, help="Print the truth as JSON.")
def command(
    folder: Path,
    seed: int,
    volume_ml: int | None,
    patient_id: str | None,
    date: datetime,
    frames: int,
    enhanced: bool,
    no_kick: bool,
    as_json: bool,
) -> None:
    """Write a synthetic DICOM study with a known left atrial volume into FOLDER."""
    from sample_data import write_study

    if folder.exists() and any(folder.iterdir()):
        raise AtrioError(f"{folder} is not empty. Name a new folder, so that studies do not mix.")
    study = write_study(
        folder,
        seed=seed,
        lav_max_ml=volume_ml,
        patient_id=patient_id,
        study_date=date.date(),
        frames=frames,
        enhanced=enhanced,
        atrial_kick=not no_kick,
    )
    if not as_json:
        click.echo(f"Wrote a synthetic study to {folder}")
        click.echo(f"True LAVmax: {study.lav_max_ml:.1f} mL")
        click.echo(f"Biplane estimate from flawless outlines: {study.biplane_lav_max_ml:.1f} mL")
        return
    truth = {name: value for name, value in vars(study).items() if name != "cines"}
    truth["es_frames"] = {view: cine.es_frame for view, cine in study.cines.items()}
    click.echo(json.dumps(truth, indent=2, default=str))
