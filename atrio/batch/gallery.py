"""Static pages of overlays, for checking a cohort by eye."""

import hashlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from atrio.batch.rows import Row

PER_PAGE = 100


def save_overlay(folder: Path, row: Row, jpeg: bytes | None) -> None:
    """Keep a study's picture, or remove an earlier run's if it now has none."""
    path = folder / _picture(row)
    if jpeg is None:
        path.unlink(missing_ok=True)
    else:
        path.write_bytes(jpeg)


def write_pages(folder: Path, rows: Iterable[Row], total: int) -> Path:
    """Show `total` rows in the order given, and return the first page."""
    templates = Environment(
        loader=PackageLoader("atrio.batch", "."), autoescape=True, undefined=StrictUndefined
    )
    for stale in folder.glob("page-*.html"):
        stale.unlink()
    pages = ["index.html", *(f"page-{n}.html" for n in range(2, -(-total // PER_PAGE) + 1))]
    remaining = iter(rows)
    for index, page in enumerate(pages):
        studies = [row | {"picture": _picture(row)} for row in islice(remaining, PER_PAGE)]
        html = templates.get_template("gallery.html").render(
            studies=studies, total=total, pages=pages, index=index
        )
        (folder / page).write_text(html, encoding="utf-8", errors="replace")
    return folder / pages[0]


def _picture(row: Row) -> str:
    name = str(row["study"]).encode(errors="surrogateescape")
    return f"{hashlib.sha256(name).hexdigest()[:20]}.jpg"
