"""CSV tables as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from atrio.errors import AtrioError

Column = str | tuple[str, ...]
"""A column's name, or several names of which the header needs one."""

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_table(
    path: Path, columns: Sequence[Column], *, max_mb: int, max_rows: int
) -> dict[int, dict[str, str]]:
    """The rows below the header that holds `columns`, by line number, with their cells trimmed.

    Column names are put in lower case with underscores, so "Height (cm)" is `height_cm`.
    """
    if path.stat().st_size > max_mb * 1_000_000:
        raise AtrioError(f"{path.name} is larger than {max_mb} MB.")
    import charset_normalizer  # Here, because most runs read no table.

    # However little the text is like prose: identifiers and numbers never are.
    text = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=10).best()
    if text is None or "\0" in str(text):
        raise AtrioError(f"{path.name} is not a text table. Save it as CSV UTF-8.")
    choices = [(column,) if isinstance(column, str) else column for column in columns]
    try:
        header, rows = _split(str(text), choices)
    except csv.Error as error:
        raise AtrioError(f"{path.name} is not a CSV table: {error}.") from error
    if not rows:
        names = ", ".join(choice[0] for choice in choices)
        raise AtrioError(f"{path.name} needs the columns {names}, once each, and rows below them.")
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


def _split(text: str, choices: Sequence[tuple[str, ...]]) -> tuple[list[str], dict[int, list[str]]]:
    for delimiter in ",;\t":  # Only the one in use splits the header into its columns.
        reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
        for cells in reader:
            header = [re.sub(r"\W+", "_", cell.lower()).strip("_") for cell in cells]
            if all(max(map(header.count, names)) == 1 for names in choices):
                numbered = ((reader.line_num, row) for row in reader)
                return header, {line: row for line, row in numbered if "".join(row).strip()}
    return [], {}
