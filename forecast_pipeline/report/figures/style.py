"""The one look of every figure, and its two formats.

Margins are fixed, and ticks are plain text, because a layout pass and matplotlib's own ticks each cost more
than the drawing.
"""

import io
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from xml.sax.saxutils import escape

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FixedFormatter, FixedLocator, MaxNLocator

from forecast_pipeline.report.names import colour

BLUE, INK, GREY, LIGHT, PALE = colour("champion"), "#1f2933", "#7b8794", "#bcc5ce", "#e4e8ec"
DASHES = ("-", (0, (4, 1.5)), (0, (1.2, 1.2)), (0, (5, 1.5, 1, 1.5)))  # for print without colour

WIDE, HALF = 9.0, 4.4  # inches
LEGEND_ROW = 0.2
TITLE_POINTS = 18

RC: Any = {
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "svg.fonttype": "none",  # text stays text, so the reader's browser finds a font for any script
    "svg.hashsalt": "forecast-pipeline",
    "text.parse_math": False,
    "text.color": INK,
    "axes.titley": 1.0,
    "axes.xmargin": 0.015,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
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
    axes.set_axis_off()
    axes.text(0.5, -0.27 / inner_height, x, ha="center", va="top", transform=axes.transAxes)
    axes.text(
        -(left - 0.18) / inner_width, 0.5, y, ha="right", va="center", rotation=90, transform=axes.transAxes
    )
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


def titled(drawing: str, title: str) -> str:
    """The same SVG under a title, which needs no second drawing."""
    width, height = map(float, re.findall(r'viewBox="0 0 (\S+) (\S+)"', drawing)[0])
    whole = height + TITLE_POINTS
    size = min(10, 1.7 * width / len(title.encode()))
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
        f'width="{width:g}pt" height="{whole:g}pt" viewBox="0 -{TITLE_POINTS} {width:g} {whole:g}">\n'
        f'<rect y="-{TITLE_POINTS}" width="100%" height="100%" fill="#fff"/>\n'
        f'<text x="4" y="-5" font-family="Arial, sans-serif" font-size="{size:.1f}" font-weight="bold" '
        f'fill="{INK}">{escape(title)}</text>{drawing.partition(">")[2]}'
    )


def png(axes: Axes) -> bytes:
    buffer = io.BytesIO()
    FigureCanvasAgg(_figure(axes)).print_png(buffer, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def named_ticks(axes: Axes, names: Sequence[str]) -> None:
    """At 0, 1 and so on."""
    axes.xaxis.set_major_locator(FixedLocator(range(len(names))))
    axes.xaxis.set_major_formatter(FixedFormatter(list(names)))


def _ticks(axis: Axis) -> tuple[list[float], list[str], str]:
    """Their places as shares of the axis, their labels, and what those leave out, such as the year or 1e9."""
    (start, end), places, formatter = (
        axis.get_view_interval(),
        axis.get_majorticklocs(),
        axis.get_major_formatter(),
    )
    ticks = zip(
        (np.asarray(places) - start) / (end - start), formatter.format_ticks(list(places)), strict=True
    )
    shown = {share: text for share, text in ticks if -1e-9 <= share <= 1 + 1e-9}
    return list(shown), list(shown.values()), formatter.get_offset()


def _figure(axes: Axes) -> Figure:
    """Finished, with its axes drawn."""
    axes.get_xlim(), axes.get_ylim()  # settles the automatic limits
    (xs, x_labels, x_rest), (ys, y_labels, y_rest) = _ticks(axes.xaxis), _ticks(axes.yaxis)
    across, up = (
        axes.figure.dpi / 72 / pixels for pixels in axes.bbox.size
    )  # a point, as a share of the axes
    write = partial(axes.text, transform=axes.transAxes)
    for x, text in zip(xs, x_labels, strict=True):
        write(x, -7 * up, text, ha="center", va="top")
    for y, text in zip(ys, y_labels, strict=True):
        write(-6 * across, y, text, ha="right", va="center_baseline")
    write(1, -19 * up, x_rest, ha="right", va="top")
    write(0, 1 + 4 * up, y_rest, ha="right")
    lines: list = [[(0, y), (1, y)] for y in ys] + [[(0, 0), (1, 0)]] + [[(x, 0), (x, -3.5 * up)] for x in xs]
    shades = [PALE] * len(ys) + [GREY] * (1 + len(xs))
    look: Any = {"linewidths": 0.8, "zorder": 0, "clip_on": False, "transform": axes.transAxes}
    axes.add_artist(LineCollection(lines, colors=shades, **look))
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _rounded(path: re.Match[str]) -> str:
    return re.sub(r"(?<=\.\d\d)\d+|\n", "", path[0])
