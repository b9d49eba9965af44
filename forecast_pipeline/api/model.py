"""The model that the Python calls return: that of `serving`, with its evidence and its figures."""

import os
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from forecast_pipeline.api.scores import Judged, judge
from forecast_pipeline.errors import UserError
from forecast_pipeline.report.notebook import cell
from forecast_pipeline.report.wording import moment
from forecast_pipeline.series.issuing import Moment
from forecast_pipeline.series.loading import Source
from forecast_pipeline.series.settings import target_name
from forecast_pipeline.serving import model as serving
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class Model(serving.Model):
    # They hold the user's rows, so they are not saved. Nor does an updated copy inherit them.
    test_predictions: pd.DataFrame | None = field(default=None, init=False)

    @classmethod
    def tested(cls, folder: os.PathLike[str], dataset: Dataset, champion: Artifact) -> Self:
        """The model in `folder`, with the evidence of the champion that it was fitted from."""
        metrics = pd.read_parquet(champion.path / "metrics.parquet")
        # So the verdict goes wherever the scores go: into a saved model, and not into an updated one.
        metrics.attrs["verdict"] = asdict(judge(dataset, champion))
        model = replace(cls.load(folder), metrics=metrics)
        vars(model)["test_predictions"] = pd.read_parquet(champion.path / "test_predictions.parquet")
        return model

    @property
    def verdict(self) -> str | None:
        """What the test says of it, in words. None if it has no `metrics`."""
        return None if (judged := self._judged) is None else " ".join([*judged.findings, *judged.caveats])

    def plot(
        self,
        data: Source | None = None,
        *,
        series: object = None,
        start: Moment | int | None = None,
        end: Moment | int | None = None,
        weather: Source | None = None,
        as_of: Moment | None = None,
        **settings: Any,
    ) -> "Figure":
        """Draw the forecast that `predict` gives for `data`, or without it the test rows.

        `series` is by default the first. `start` and `end` choose among the test rows.
        """
        from forecast_pipeline.api import plotting

        target = str(target_name(self.card.blueprint.reading.target))
        if data is None:
            if self.test_predictions is None or weather is not None or as_of or settings:
                raise UserError(
                    "Give `plot` the rows to forecast from. Without them it draws the test rows, which only "
                    "a model fresh from `fit` or `run` has."
                )
            return plotting.plot_scored(self.test_predictions, target, series, start, end)
        if start is not None or end is not None:
            raise UserError("`start` and `end` choose among the test rows. A forecast takes `as_of`.")
        if isinstance(data, pd.DataFrame) and {"unique_id", "ds", "forecast", "cutoff"} <= set(data):
            return plotting.plot_forecast(data, data[:0], target, series)
        windows, output = self._asked(data, weather, as_of, settings)
        rows = np.concatenate([np.arange(*ends) for ends in zip(windows.first, windows.end, strict=True)])
        history = {"unique_id": np.take(windows.ids, windows.series_of(rows)), "ds": windows.stamps(rows)}
        forecast = self._with_cautions(self.forecast(windows, output), windows)
        return plotting.plot_forecast(
            forecast, pd.DataFrame(history | {"y": windows.actual[rows]}), target, series
        )

    def _repr_html_(self) -> str:
        if self.metrics is None:
            return cell(
                repr(self), [f"Trained until {moment(self.card.trained_until)}.", "It has no test scores."]
            )
        judged = self._judged or Judged(["Its test scores:"], [], {})
        return judged.html(repr(self), self.metrics)

    @property
    def _judged(self) -> Judged | None:
        if self.metrics is None or "verdict" not in self.metrics.attrs:
            return None
        judged = Judged(**self.metrics.attrs["verdict"])
        if "exported" in judged.titles and not self.card.blueprint.exported:
            return replace(judged, findings=["This is the blend for ONNX, and not the champion."])
        return judged
