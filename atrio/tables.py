"""CSV tables as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from atrio.errors import AtrioError


def read_table(
    path: Path, columns: Sequence[str], *, max_mb: int, max_rows: int
) -> dict[int, dict[str, str]]:
    """The rows below the header that holds `columns`, by line number, with their cells trimmed.

    Column names are put in lower case with underscores, so "Height (cm)" is `height_cm`.
    """
    if path.stat().st_size > max_mb * 1_000_000:
        raise AtrioError(f"{path.name} is larger than {max_mb} MB.")
    try:
        header, rows = _split(path.read_text(encoding="utf-8-sig"), columns)
    except UnicodeDecodeError as error:
        raise AtrioError(f"{path.name} is not UTF-8 text. Save it as CSV UTF-8.") from error
    except csv.Error as error:
        raise AtrioError(f"{path.name} is not a CSV table: {error}.") from error
    if not rows:
        raise AtrioError(
            f"{path.name} needs the columns {', '.join(columns)}, once each, and rows below them."
        )
    if len(rows) > max_rows:
        raise AtrioError(f"{path.name} has more than {max_rows} rows.")
    for line, row in rows.items():
        if "".join(row[len(header) :]).strip():
            raise AtrioError(
                f"{path.name}, line {line}: it has more cells than the header. "
                "Put quotes round a cell that holds a comma."
            )
    return {
        line: dict.fromkeys(header, "") | dict(zip(header, map(str.strip, row), strict=False))
        for line, row in rows.items()
    }


def _split(text: str, columns: Sequence[str]) -> tuple[list[str], dict[int, list[str]]]:
    for delimiter in ",;\t":  # Only the one in use splits the header into its columns.
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            header = [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in cells]
            if all(header.count(column) == 1 for column in columns):
                return header, {reader.line_num: row for row in reader if "".join(row).strip()}
    return [], {}
