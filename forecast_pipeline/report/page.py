"""One dataset's report: the page, and its figures and tables as files."""

import math
from pathlib import Path

from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.report.blocks import Chart, Section, Table
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.figures.style import styled
from forecast_pipeline.report.html import render
from forecast_pipeline.report.index import Overview
from forecast_pipeline.report.sections import (
    data,
    errors,
    forecast,
    leaderboard,
    optimizers,
    reproduce,
    stretches,
    winner,
)
from forecast_pipeline.report.verdict import Verdict, verdict
from forecast_pipeline.report.wording import count, step_name
from forecast_pipeline.storage import files

SECTIONS = {
    "Coming forecast": forecast.blocks,
    "On the test rows": stretches.blocks,
    "Leaderboard": leaderboard.blocks,
    "Ablation": leaderboard.ablation,
    "Errors": errors.blocks,
    "Series": errors.per_series,
    "Optimizers": optimizers.blocks,
    "Tuned network": winner.blocks,
    "Data": data.blocks,
    "Reproduce": reproduce.blocks,
}


def write_report(evidence: Evidence, folder: Path) -> tuple[Verdict, Overview]:
    """Fills `folder` with `report.html`, `figures/` and `tables/`."""
    with styled():
        sections = [Section(title, blocks) for title, make in SECTIONS.items() if (blocks := make(evidence))]
    for block in (block for section in sections for block in section.blocks):
        if isinstance(block, Chart):
            files.write_text(folder / "figures" / f"{block.name}.svg", block.svg)
        elif isinstance(block, Table):
            files.write_csv(block.frame, folder / "tables" / f"{block.name}.csv")
    judged = verdict(evidence)
    overview = _overview(evidence, judged)
    page = render("report.html", name=evidence.dataset, verdict=judged, overview=overview, sections=sections)
    files.write_text(folder / "report.html", page)
    return judged, overview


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
        rival=evidence.rival,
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
