"""An evaluation, written as one HTML page and as JSON."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from atrio import __version__
from atrio.evaluation import plots
from atrio.evaluation.cases import Case
from atrio.evaluation.figures import POOR_DICE, SOUND_DICE, Evaluation
from atrio.evaluation.labels import load_images
from atrio.evaluation.masks import MaskEvaluation
from atrio.evaluation.statistics import Share
from atrio.reports.figures import RESEARCH_USE

MASK_TITLES = {
    "dice": "Dice",
    "precision": "Precision",
    "recall": "Recall",
    "surface_distance_mm": "Mean surface distance, mm",
    "hausdorff_95_mm": "95th percentile Hausdorff distance, mm",
    "dice_shifted": "Dice with the field shifted",
    "dice_padded": "Dice with the field padded",
}
_WORST_CASES = 12
_LOGIN = re.compile(r'(?<=://)[^/\s"<]*@')
"""The user name and password that a source's URL may hold."""


@dataclass(frozen=True)
class Run:
    """What was evaluated, and what could not be."""

    labels: str
    note: str
    model_version: str
    unusable: int
    """Rows whose reader found the images unusable."""
    unreadable: dict[str, str]
    """Sources whose images could not be read, with the reason."""
    software_version: str = __version__


def write_report(folder: Path, run: Run, evaluation: Evaluation, cases: Sequence[Case]) -> None:
    """`report.html` and `report.json`. `cases` are in the order of `evaluation.cases`."""
    ranked = sorted(zip(evaluation.cases, cases, strict=True), key=lambda each: each[0].score.dice)
    worst = [(row, case, _picture(case)) for row, case in ranked[:_WORST_CASES]]
    _write(
        folder,
        "report.html",
        run,
        evaluation,
        worst=worst,
        poor_dice=POOR_DICE,
        sound_dice=SOUND_DICE,
    )


def write_mask_report(
    folder: Path, run: Run, evaluation: MaskEvaluation, pictures: Mapping[str, str]
) -> None:
    """The same two files for 3D scans. `pictures` are by the scan's name."""
    ranked = sorted(evaluation.scans.items(), key=lambda each: each[1].dice)
    worst = [(name, score, pictures[name]) for name, score in ranked[:_WORST_CASES]]
    _write(folder, "masks.html", run, evaluation, worst=worst, titles=MASK_TITLES)


def _write(
    folder: Path, template: str, run: Run, evaluation: Evaluation | MaskEvaluation, **more: object
) -> None:
    document = json.dumps(asdict(run) | asdict(evaluation), indent=1, allow_nan=False)
    (folder / "report.json").write_text(_LOGIN.sub("", document) + "\n")
    templates = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    templates.filters.update(number=number_text, share=share_text)
    page = templates.get_template(template).render(
        run=run,
        evaluation=evaluation,
        plots=plots,
        research_use=RESEARCH_USE,
        **more,
    )
    (folder / "report.html").write_text(_LOGIN.sub("", page), encoding="utf-8")


def number_text(value: float | None, decimals: int = 1) -> str:
    return "failed" if value is None else f"{value:z.{decimals}f}".replace("-", "−")


def share_text(share: Share) -> str:
    return f"{share.count / share.n:.0%} ({share.count} of {share.n})" if share.n else "no cases"


def _picture(case: Case) -> str:
    # Read again, so that the images of all the other cases need not be kept.
    return plots.case_picture(case, load_images(case.label).pixels[case.label.scored_frame])
