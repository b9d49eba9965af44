"""A verdict and its tables as the HTML of a notebook's cell."""

from collections.abc import Mapping, Sequence

import pandas as pd

from forecast_pipeline.report.html import render
from forecast_pipeline.report.wording import number


def cell(
    title: str,
    findings: Sequence[str],
    caveats: Sequence[str] = (),
    tables: Mapping[str, pd.DataFrame] | None = None,
) -> str:
    """The first finding is the headline. The tables come by their captions."""
    shown = [
        (caption, table.select_dtypes("number").columns, table.astype(object).map(_text))
        for caption, table in (tables or {}).items()
    ]
    return render("cell.html", title=title, findings=findings, caveats=caveats, tables=shown)


def _text(value: object) -> str:
    return (
        number(value) if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)
    )
