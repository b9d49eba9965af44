"""What a run left in a dataset's output folder."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from forecast_pipeline.api.scores import judge
from forecast_pipeline.errors import UserError
from forecast_pipeline.forecasters import TOO_FEW_WINDOWS
from forecast_pipeline.series.issuing import Moment
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset, Project

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from forecast_pipeline.api.model import Model

STAGES = ("champion", "comparison_report", "deployed_model", "forecast")


@dataclass(frozen=True, repr=False)
class Result:
    """The tables are those of this run, whatever runs after it."""

    dataset: Dataset
    artifacts: dict[str, Artifact]

    def __post_init__(self) -> None:
        """Read now, since later runs remove old artifacts."""
        for name in ("metrics", "series_metrics", "test_predictions", "forecast", "notes"):
            getattr(self, name)

    @classmethod
    def of(cls, dataset: Dataset) -> "Result":
        return cls(dataset, {stage: dataset.artifacts.current(stage) for stage in STAGES})

    @staticmethod
    def made_since(project: Project, name: str, start: float) -> bool:
        artifacts = project.artifacts(name)
        return all(artifacts.find(stage) and artifacts.made_current_at(stage) >= start for stage in STAGES)

    def __repr__(self) -> str:
        return f"Result({self.name!r}: {self.verdict})"

    @property
    def name(self) -> str:
        return self.dataset.name

    @property
    def verdict(self) -> str:
        return self.artifacts["comparison_report"].summary["verdict"]

    @property
    def report(self) -> Path:
        return self.dataset.output / "report.html"

    @cached_property
    def metrics(self) -> pd.DataFrame:
        """Test scores, one row per model, best first."""
        return self._table("champion", "metrics")

    @cached_property
    def series_metrics(self) -> pd.DataFrame:
        return self._table("champion", "series_metrics")

    @cached_property
    def test_predictions(self) -> pd.DataFrame:
        return self._table("champion", "test_predictions")

    @cached_property
    def forecast(self) -> pd.DataFrame:
        """From the deployed model, which is the champion only if `champion_deployed`."""
        return self._table("forecast", "forecast")

    @cached_property
    def model(self) -> "Model":
        """The deployed model, with the test's evidence if it is this run's champion."""
        from forecast_pipeline.api.model import Model

        folder, champion = self.dataset.versions.path(self._version), self.artifacts["champion"]
        return Model.tested(folder, self.dataset, champion) if self.champion_deployed else Model.load(folder)

    @property
    def champion_deployed(self) -> bool:
        return self.artifacts["deployed_model"].summary["champion"] == self.artifacts["champion"].fingerprint

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the scores must know about them."""
        return caveats(self.dataset, self.artifacts["champion"])

    def plot(
        self,
        rows: Literal["forecast", "test"] = "forecast",
        *,
        series: object = None,
        start: Moment | int | None = None,
        end: Moment | int | None = None,
    ) -> "Figure":
        """Draw the forecast, or the test rows from `start` to `end`. `series` is by default the first."""
        from forecast_pipeline.api import plotting

        cleaned = self.artifacts["forecast"].source("clean_series")
        target = cleaned.summary["target"]
        if not isinstance(rows, str) or rows not in ("forecast", "test"):
            raise UserError("`plot` draws 'forecast' or 'test'. For other rows, use `model.plot`.")
        if rows == "test":
            return plotting.plot_scored(self.test_predictions, target, series, start, end)
        if start is not None or end is not None:
            raise UserError("`start` and `end` choose among the test rows: use `plot('test', ...)`.")
        history = pd.read_parquet(cleaned.path / "series.parquet", columns=["unique_id", "ds", "y"])
        return plotting.plot_forecast(self.forecast, history, target, series)

    def _repr_html_(self) -> str:
        judged = judge(self.dataset, self.artifacts["champion"])
        if not self.champion_deployed:
            judged.caveats.append(
                f"This champion is not deployed: version {self._version} makes the forecast."
            )
        return judged.html(f"{self.name}: {self.report}", self.metrics)

    @property
    def _version(self) -> int:
        return self.artifacts["deployed_model"].summary["version"]

    def _table(self, stage: str, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.artifacts[stage].path / f"{name}.parquet")


def caveats(dataset: Dataset, champion: Artifact) -> list[str]:
    summary, windows = champion.summary, champion.source("windows").summary
    left_out = {n: why for n, why in summary["left_out"].items() if n in dataset.settings.optimizers}
    notes = [f"The {name} search gave no network. {why}" for name, why in left_out.items()]
    if scarce := TOO_FEW_WINDOWS in left_out.values():
        notes = ["The rows are too few to train networks, trees or linear models, so simpler ones forecast."]
    notes += filter(None, [windows.get("little_tested")])
    notes += [f"The run went on without {name}. {summary['left_out'][name]}" for name in summary["failed"]]
    if not summary["optimizers"] and not scarce:
        notes.append("No search succeeded, so the champion has no network.")
    for name in summary["optimizers"]:
        if not champion.source(f"search_result/{name}").summary["complete"]:
            notes.append(f"The time limit cut the {name} search short. Run again to continue it.")
    if windows["perfect_weather"]:
        notes.append(
            "The scores assume perfect weather: they used the observed values of the known-future "
            "covariates. Give `weather_file` to score with forecasts of them."
        )
    return notes
