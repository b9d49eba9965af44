"""One dataset's report: the page, and its figures and tables as files."""

import math
from pathlib import Path

from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.report.blocks import Chart, Table
from forecast_pipeline.report.catalogue import Catalogue
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.explorer import scripts
from forecast_pipeline.report.figures.style import styled, titled
from forecast_pipeline.report.html import render
from forecast_pipeline.report.index import Overview
from forecast_pipeline.report.sections import (
    backtest,
    data,
    errors,
    forecast,
    leaderboard,
    optimizers,
    panel,
    ranges,
    reproduce,
    tested,
    winner,
)
from forecast_pipeline.report.verdict import Verdict, key_figures, verdict
from forecast_pipeline.report.wording import count, label, step_name
from forecast_pipeline.storage import files

# These follow the series that the reader picks.
OF_THE_SERIES = (forecast.section, forecast.explanation, tested.section)
OF_THE_DATASET = (
    backtest.section,
    leaderboard.section,
    errors.section,
    ranges.section,
    leaderboard.ablation,
    optimizers.section,
    winner.section,
    data.section,
    reproduce.section,
)


def write_report(evidence: Evidence, folder: Path) -> tuple[Verdict, Overview]:
    """Fills `folder` with `report.html`, `figures/` and `tables/`."""
    catalogue = Catalogue(evidence)
    with styled():
        picked = list(filter(None, (make(catalogue) for make in OF_THE_SERIES)))
        others = list(filter(None, (panel.section(catalogue), *(make(evidence) for make in OF_THE_DATASET))))
    blocks = [block for section in (*picked, *others) for block in section.blocks]
    for block in blocks:
        if isinstance(block, Chart):
            drawing = titled(block.svg, _subject(evidence, block))
            files.write_text(folder / "figures" / f"{block.name}.svg", drawing)
        if isinstance(block, Chart | Table) and (table := block.saved) is not None:
            files.write_csv(table, folder / "tables" / f"{block.name}.csv")
    judged = verdict(evidence)
    overview = _overview(evidence, judged)
    page = render(
        "report.html",
        name=evidence.dataset,
        task=overview.task,
        verdict=judged,
        key_figures=key_figures(evidence),
        picked=picked,
        others=others,
        catalogue=catalogue,
        scripts=scripts(catalogue, blocks),
    )
    files.write_text(folder / "report.html", page)
    return judged, overview


def _subject(evidence: Evidence, chart: Chart) -> str:
    """What a figure shows, for when it travels without the page."""
    which = f", series {label(chart.series, 40)}" if chart.series is not None else ", all series"
    return f"{label(evidence.dataset, 24)}: {label(evidence.source.target, 24)}{which * evidence.panel}"


def _overview(evidence: Evidence, judged: Verdict) -> Overview:
    backtest, own = evidence.backtest, evidence.scores.loc["champion"]
    comparison = backtest.compare("champion", evidence.rival)
    if comparison.test is None:
        noise = "Cannot tell" if comparison.gain else "No difference"
    else:
        noise = "Yes" if comparison.significant else "No"
    return Overview(
        task=_task(evidence),
        same_test=fingerprint(backtest.actual, backtest.unit),
        headline=judged.headline,
        caveats=judged.caveats,
        error_name=evidence.error_name,
        error=0.0 if backtest.is_exact("champion") else float(own["scaled_rmse"]),
        unit="in each series' own spread" if evidence.panel else f"in the unit of {evidence.source.target}",
        mase=float(own["mase"]),
        rival=evidence.in_text(evidence.rival),
        change=-comparison.gain if math.isfinite(comparison.gain) else None,
        p=comparison.test.p if comparison.test else None,
        noise=noise,
        coverage=evidence.coverage["80"],
    )


def _task(evidence: Evidence) -> str:
    windows = evidence.backtest.windows
    issue_time = windows.layout.inputs.issue_time
    reach = (
        f"the next day, issued at {issue_time}"
        if issue_time
        else f"{count(windows.layout.horizon, 'step')} ahead"
    )
    series = f" of {len(windows.ids):,} series" if evidence.panel else ""
    return f"{evidence.source.target}{series}, {step_name(windows.frequency)}, {reach}"
