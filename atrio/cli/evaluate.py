"""`atrio evaluate`: score the model against labelled or signed cases."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from atrio.cli._options import EXISTING_FILE, OUTPUT_FOLDER, models_option
from atrio.errors import AtrioError

if TYPE_CHECKING:
    from atrio.evaluation.figures import Evaluation
    from atrio.evaluation.labels import Label
    from atrio.evaluation.scans import ScanLabel

_Row = TypeVar("_Row", "Label", "ScanLabel")


@click.command("evaluate", short_help="Score Atrio against labelled or signed cases.")
@click.argument("labels", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out", type=OUTPUT_FOLDER, required=True, help="Write report.html and report.json here."
)
@click.option(
    "--split", "splits", multiple=True, help="Which rows to score, if there are several splits."
)
@click.option("--second-reader", type=EXISTING_FILE, help="Another reader's labels of the cases.")
@click.option("--note", default="", help="Heads the report: who drew the labels, on what terms.")
@models_option
def command(
    labels: Path,
    out: Path,
    splits: tuple[str, ...],
    second_reader: Path | None,
    note: str,
    models_folder: Path | None,
) -> None:
    """Score Atrio against LABELS: a labels.json, or a folder of 3D images/ and labels/."""
    if not labels.is_dir():
        unreadable = _score_outlines(labels, out, splits, second_reader, note, models_folder)
    elif second_reader:
        raise click.UsageError("--second-reader goes with a labels.json, not with a folder.")
    else:
        unreadable = _score_masks(labels, out, splits, note, models_folder)
    if unreadable:
        click.echo(f"Left out as unreadable: {unreadable}. The report says why.", err=True)
    click.echo(f"Report: {out / 'report.html'}")


def _score_outlines(
    labels: Path,
    out: Path,
    splits: tuple[str, ...],
    second_reader: Path | None,
    note: str,
    models_folder: Path | None,
) -> int:
    from atrio.evaluation.cases import second_readings, shared_sources
    from atrio.evaluation.figures import evaluate
    from atrio.evaluation.labels import load_images, read_labels
    from atrio.evaluation.report import Run, write_report
    from atrio.evaluation.running import read_case
    from atrio.inference import Models

    rows = _in_splits(read_labels(labels), splits)
    usable = [label for label in rows if label.quality != "unusable"]
    if not usable:
        raise AtrioError(f"{labels.name} has no usable label to score.")
    second = read_labels(second_reader) if second_reader else []
    if second_reader and not shared_sources(usable, second):
        raise AtrioError(f"{second_reader.name} labels none of these sources in the same view.")
    models = Models.load(models_folder)
    out.mkdir(parents=True, exist_ok=True)

    cases, unreadable = [], {}
    with click.progressbar(usable, label="Outlining", file=sys.stderr) as progress:
        for label in progress:
            try:
                images = load_images(label)
            except (AtrioError, OSError) as error:
                unreadable[f"{label.source} ({label.view})"] = str(error)
            else:
                cases.append(read_case(label, images, models))
    if not cases:
        raise AtrioError(f"No labelled image could be read. {next(iter(unreadable.values()))}")

    evaluation = evaluate(cases, second_readings(cases, second))
    run = Run(labels.name, note, models.version, len(rows) - len(usable), unreadable)
    write_report(out, run, evaluation, cases)
    _print_headlines(evaluation)
    return len(unreadable)


def _score_masks(
    folder: Path, out: Path, splits: tuple[str, ...], note: str, models_folder: Path | None
) -> int:
    from atrio.evaluation.masks import evaluate_masks, score_scan
    from atrio.evaluation.plots import mask_picture
    from atrio.evaluation.report import MASK_TITLES, Run, number_text, write_mask_report
    from atrio.evaluation.scans import LabelledScan, list_scans
    from atrio.inference.volume import VolumeModels

    rows = _in_splits(list_scans(folder), splits)
    models = VolumeModels.load(models_folder)
    out.mkdir(parents=True, exist_ok=True)
    scores, pictures, unreadable = {}, {}, {}
    with click.progressbar(rows, label="Segmenting", file=sys.stderr) as progress:
        for row in progress:
            try:
                scan = LabelledScan.read(row)
            except (AtrioError, OSError) as error:
                unreadable[row.name] = str(error)
            else:
                scores[row.name], found = score_scan(scan, models)
                pictures[row.name] = mask_picture(scan, found)
    if not scores:
        raise AtrioError(f"No labelled scan could be read. {next(iter(unreadable.values()))}")

    evaluation = evaluate_masks(scores, [row.split for row in rows])
    run = Run(folder.resolve().name, note, models.version, 0, unreadable)
    write_mask_report(out, run, evaluation, pictures)
    click.echo(f"Scans: {len(scores)}, of which refused: {evaluation.refused}. Means:")
    for name, title in MASK_TITLES.items():
        click.echo(f"{title}: {number_text(evaluation.figures[name].mean, 3)}")
    if limits := evaluation.agreements[0].limits:
        bias, lower, upper = map(number_text, (limits.bias, limits.lower, limits.upper))
        click.echo(f"Volume: bias {bias}%, limits of agreement {lower}% to {upper}%")
    return len(unreadable)


def _in_splits(labels: list[_Row], splits: tuple[str, ...]) -> list[_Row]:
    """Never all splits by default: training patients would flatter the figures."""
    present = {label.split for label in labels}
    if not present >= set(splits) or (not splits and len(present) > 1):
        raise click.UsageError(f"Choose with --split from: {', '.join(sorted(present))}.")
    return [label for label in labels if not splits or label.split in splits]


def _print_headlines(evaluation: "Evaluation") -> None:
    from atrio.evaluation.report import number_text, share_text

    for group in evaluation.atrio.groups:
        click.echo(
            f"{group.view}, {group.kind} (n = {group.n}): median Dice {group.dice.median:.3f}, "
            f"lowest {group.dice.worst:.3f}; median summed hinge error "
            f"{number_text(group.hinges.median)} {group.distance_unit}"
        )
    for name, timing in evaluation.atrio.end_systole.items():
        click.echo(f"{name}: end-systole within one frame in {share_text(timing.within_one_frame)}")
