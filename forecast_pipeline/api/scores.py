"""Scores as the terminal and a notebook show them."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from forecast_pipeline.evaluation.periods import RIVALS
from forecast_pipeline.report.notebook import cell
from forecast_pipeline.report.verdict import verdict
from forecast_pipeline.stages.report_inputs import ReportInputs
from forecast_pipeline.stages.step import Step
from forecast_pipeline.storage.artifacts import Artifact, Summary
from forecast_pipeline.storage.project import Dataset

SCORES = {"rmse": "RMSE", "mae": "MAE", "mape": "MAPE %", "smape": "sMAPE %", "mase": "MASE", "r2": "R²"}
SCORES |= {"pinball": "Pinball", "coverage_80": "In 80%"}


def leaderboard(metrics: pd.DataFrame) -> pd.DataFrame:
    headers = {"model": "Model"} | SCORES | ({"scaled_rmse": "Scaled"} if _is_scaled(metrics) else {})
    return metrics.reindex(columns=list(headers)).rename(columns=headers)


def by_period(periods: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    """A row per period of a backtest: the coverage, and the errors of the champion and its rivals."""
    by, rivals = summary["by"], (*summary["compared"], *RIVALS)
    rows = periods[periods["by"] == by]
    own = rows[rows["model"] == "champion"].set_index("period")
    errors = rows.pivot(index="period", columns="model", values="scaled_rmse")
    table = own[["values"]].set_axis(["Values"], axis=1)
    table = table.join(errors[["champion", *(name for name in rivals if name in errors)]])
    table[SCORES["coverage_80"]] = own["coverage_80"]
    if own["chose_champion"].any():
        table["Chose the champion"] = own["chose_champion"].map({True: "yes", False: ""})
    return table.reset_index(names="Trained until" if by == "refit" else by.capitalize())


def error_name(metrics: pd.DataFrame) -> str:
    return "Scaled RMSE" if _is_scaled(metrics) else "RMSE"


def _is_scaled(metrics: pd.DataFrame) -> bool:
    return not metrics["scaled_rmse"].equals(metrics["rmse"])


@dataclass(frozen=True)
class Judged:
    """Scores in words."""

    findings: list[str]  # the headline first
    caveats: list[str]
    titles: dict[str, str]  # of the models, by their keys

    def html(self, title: str, metrics: pd.DataFrame, more: Mapping[str, pd.DataFrame] | None = None) -> str:
        table = leaderboard(metrics).rename(columns={"Model": "Key"}).dropna(axis=1, how="all")
        table.insert(0, "Model", [self.titles.get(key, key) for key in table["Key"]])
        return cell(title, self.findings, self.caveats, {"Leaderboard": table, **(more or {})})


def judge(dataset: Dataset, champion: Artifact) -> Judged:
    """As the report does."""
    evidence = ReportInputs.of(Step(dataset, "comparison_report", {"champion": champion})).evidence()
    said = verdict(evidence)
    titles = {key: evidence.names.title(key) for key in evidence.metrics["model"]}
    return Judged([said.headline, *said.findings], list(said.caveats), titles)
