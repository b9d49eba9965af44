"""The one look of every figure, and its two formats.

Margins are fixed, because a layout pass costs more than the drawing.
"""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Okabe and Ito's palette, with their yellow, which fades on white, swapped for a wine red.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PINK, SKY, WINE = "#cc79a7", "#56b4e9", "#882255"
INK, GREY, PALE = "#1f2933", "#8793a0", "#e4e8ec"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PINK, SKY, WINE, INK)
DASHES = ("-", (0, (4, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.5, 1, 1.5)))  # for print without colour
ROLE_COLOURS = {"champion": BLUE, "baseline": ORANGE, "tuned": GREEN, "pretrained": PINK, "hand-set": GREY}
ROLE_COLOURS |= {"trees": GREEN, "blend": GREY, "yours": WINE}

WIDE, HALF = 9.0, 4.4  # inches
LEGEND_ROW = 0.2

RC: Any = {
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "svg.fonttype": "none",  # text stays text, so the reader's browser finds a font for any script
    "svg.hashsalt": "forecast-pipeline",
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.titley": 1.0,
    "axes.xmargin": 0.015,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    "grid.color": PALE,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.left": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.4,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.3,
}
_drawing = threading.RLock()  # matplotlib's settings are global


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. The caller's own matplotlib settings neither count nor change."""
    with _drawing, matplotlib.style.context(RC, after_reset=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


def canvas(
    x: str, y: str, width: float = HALF, height: float = 2.5, left: float = 0.82, legend_rows: int = 1
) -> Axes:
    """Axes with their two labels. Lengths are in inches."""
    bottom, top, right = 0.45, 0.1 + LEGEND_ROW * legend_rows, 0.2
    inner_width, inner_height = width - left - right, height - bottom - top
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((left / width, bottom / height, inner_width / width, inner_height / height))
    axes.set(xlabel=x, ylabel=y)
    axes.xaxis.set_label_coords(0.5, -0.27 / inner_height)
    axes.yaxis.set_label_coords(-(left - 0.15) / inner_width, 0.5)
    axes.yaxis.get_offset_text().set_horizontalalignment("right")  # such as 1e9, clear of the legend
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return axes


def legend(axes: Axes, columns: int = 4) -> None:
    """Above the plot, where it hides nothing."""
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns)


def whole_ticks(axes: Axes) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1, steps=[1, 2, 3, 4, 5, 6, 10]))


def svg(axes: Axes) -> str:
    buffer = io.StringIO()
    FigureCanvasSVG(_figure(axes)).print_svg(
        buffer, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
    )
    drawing = buffer.getvalue()
    # A hundredth of a point is finer than any printer, and halves the size of a path.
    return re.sub(r' d="[^"]*"', _rounded, drawing[drawing.index("<svg") :])


def png(axes: Axes) -> bytes:
    buffer = io.BytesIO()
    FigureCanvasAgg(_figure(axes)).print_png(buffer, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def _figure(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _rounded(path: re.Match[str]) -> str:
    return re.sub(r"(?<=\.\d\d)\d+|\n", "", path[0])
