"""`atrio evaluate`: score the model against labelled or signed cases."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from atrio.cli._options import EXISTING_FILE, OUTPUT_FOLDER, models_option
from atrio.errors import AtrioError

if TYPE_CHECKING:
    from atrio.evaluation.figures import Evaluation
    from atrio.evaluation.labels import Label


@click.command("evaluate", short_help="Score Atrio against labelled or signed cases.")
@click.argument("labels", type=EXISTING_FILE)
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
    """Score Atrio against the reference outlines in LABELS, a labels.json."""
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
    if unreadable:
        click.echo(f"Left out as unreadable: {len(unreadable)}. The report says why.", err=True)
    click.echo(f"Report: {out / 'report.html'}")


def _in_splits(labels: list["Label"], splits: tuple[str, ...]) -> list["Label"]:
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
