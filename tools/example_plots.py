"""Remake the plots of the worked examples: `python -m tools.example_plots [PAGE ...]`, from the repository's root.

Each page's own code saves them. They are then cut to a palette, which makes them much smaller.
"""

import contextlib
import sys
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

from tests.manual import DOCS, run_page

STYLE = {"savefig.dpi": 110, "axes.spines.top": False, "axes.spines.right": False}


def remake(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), matplotlib.rc_context(STYLE):
        run_page(page)
        for plot in Path().glob("*.png"):
            with Image.open(plot) as image:
                small = image.convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            small.save(DOCS / "images" / plot.name, optimize=True)


if __name__ == "__main__":
    matplotlib.use("Agg")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or sorted((DOCS / "examples").glob("*.md")):
        remake(page)
