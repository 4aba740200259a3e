"""DejaVu Sans, which matplotlib ships. It is found without the second that importing that takes."""

from importlib.metadata import distribution

_FOLDER = "matplotlib/mpl-data/fonts/ttf"
REGULAR, BOLD = (
    str(distribution("matplotlib").locate_file(f"{_FOLDER}/{name}.ttf"))
    for name in ("DejaVuSans", "DejaVuSans-Bold")
)
