"""Test forecasts against what happened."""

from forecast_pipeline.evaluation.diagnostics import lags_its_input, stretches
from forecast_pipeline.report.blocks import Block, Chart, Text
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.figures import timelines
from forecast_pipeline.report.figures.style import svg
from forecast_pipeline.report.wording import count, moment, number

TITLES = {"typical": "A typical stretch", "worst": "The worst stretch", "whole": "The test"}


def blocks(evidence: Evidence) -> list[Block]:
    backtest, rows = evidence.backtest, evidence.source.blocks["test"]
    found: list[Block] = [
        Text(
            f"{count(len(backtest.origins), 'forecast')} were scored between {moment(rows['start'])} and "
            f"{moment(rows['end'])}, on rows that no model was trained on and no choice was made on. "
            "Here some are laid end to end, so that every lead time shows."
        )
    ]
    if lags_its_input(backtest):
        found.append(
            Text(
                "The forecast mostly lags its input: it stays far nearer to the last value seen than to what "
                "then happened. The lines below may look close, but so would a shifted copy of the data. "
                "Judge it against `naive`, not by eye or by R².",
                warning=True,
            )
        )
    for name, stretch in stretches(backtest, evidence.rival).items():
        axes = timelines.stretch(stretch.frame, evidence.rival, evidence.source.target)
        where = f", in series {stretch.series}" if evidence.panel else ""
        caption = (
            f"{TITLES[name]}{where}: {evidence.error_name} {number(stretch.rmse)} on the forecasts shown."
        )
        found.append(Chart(f"test_{name}", svg(axes), caption, wide=True))
    return found
