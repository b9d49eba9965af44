"""A model as users hold it: rows in, a forecast out."""

import dataclasses
import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from forecast_pipeline.errors import InputWarning, UserError
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.remote.url import downloaded
from forecast_pipeline.schema import changed, part
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.search.workers import workers_for
from forecast_pipeline.series.assembling import build_windows
from forecast_pipeline.series.issuing import NOW, Moment
from forecast_pipeline.series.loading import Source, load_rows
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.settings import SPELLING, ReadSettings
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving import onnx_export
from forecast_pipeline.serving.explanation import explain
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.serving.updating import update_model
from forecast_pipeline.settings import plain_values, require_usable, resolve


class Model(Fitted):
    def predict(
        self,
        data: Source,
        *,
        weather: Source | None = None,
        as_of: Moment | None = None,
        recalibrate: bool = False,
        **settings: Any,
    ) -> pd.DataFrame:
        """The horizon after each series' last measurement, laid out as `forecast.csv`.

        `settings` are those of the output, and those that say how `data` is written. With `recalibrate`
        the intervals first learn from the model's errors on the rows since it was trained, which takes
        longer. `frame.attrs["fallback_reasons"]` says, by series, why it is not the whole model's, and
        `frame.attrs["in_sample"]` whether the model was trained on times that it forecasts.
        `as_of` is the moment of the forecast. What is in `frame.attrs["warnings"]` is also warned of.
        """
        windows, output = self._asked(data, weather, as_of, settings)
        frame = (self.recalibrated(windows) if recalibrate else self).forecast(windows, output)
        return self._with_cautions(frame, windows)

    def explain(
        self,
        data: Source,
        *,
        weather: Source | None = None,
        as_of: Moment | None = None,
        series: str | Iterable[object] | None = None,
        **settings: Any,
    ) -> pd.DataFrame:
        """The forecast of `predict`, split into parts that add up to it.

        After `unique_id`, `ds` and `forecast` come `typical_course`, what the `recent_readings` changed, and
        what each covariate did. `series` names those to explain; by default all.
        """
        windows, output = self._asked(data, weather, as_of, settings)
        names = series if series is None or pd.api.types.is_list_like(series) else [series]
        return self._with_cautions(explain(self, windows, output, names), windows)

    def _asked(
        self, data: Source, weather: Source | None, as_of: Moment | None, settings: dict[str, Any]
    ) -> tuple[Windows, OutputSettings]:
        reading, output = self.card.blueprint.reading, self.card.blueprint.output
        if settings := plain_values(settings):
            require_usable(settings)
            given = resolve(changed(output), settings)
            output = part(given, OutputSettings)
            reading = dataclasses.replace(
                reading, **{n: getattr(given, n) for n in SPELLING if n in settings}
            )
        return self.prepare(data, weather, reading, NOW if as_of is None else as_of), output

    def _with_cautions(self, frame: pd.DataFrame, windows: Windows) -> pd.DataFrame:
        until = dict(zip(self.anchor.learnt.ids, self.anchor.learnt.until, strict=True))
        cutoffs = zip(windows.ids, windows.times[windows.last], strict=True)
        frame.attrs["in_sample"] = windows.frequency is not None and any(
            cutoff < until.get(name, cutoff) for name, cutoff in cutoffs
        )
        for warning in frame.attrs["warnings"]:
            warnings.warn(warning, InputWarning, stacklevel=3)
        return frame

    def prepare(
        self,
        data: Source,
        weather: Source | None = None,
        reading: ReadSettings | None = None,
        as_of: Moment | None = None,
    ) -> Windows:
        """Read, clean and window rows exactly as in training."""
        blueprint = self.card.blueprint
        reading = reading or blueprint.reading
        if weather is not None and not reading.future_covariates:
            raise UserError("This model has no `future_covariates`, so it cannot use `weather`.")
        if weather is not None:
            # With any weather file, the series' own rows need not hold the covariates.
            reading = dataclasses.replace(reading, weather_file=reading.weather_file or "weather")
        elif reading.weather_file and not Path(reading.weather_file).exists():
            raise UserError(
                f"This model needs forecasts of {listing(reading.future_covariates)}, and the file that it "
                "was trained with is not here. Give them as `weather` (--weather on the command line)."
            )
        with downloaded(data) as rows, downloaded(weather) as forecasts:
            series, issued = load_rows(
                rows, reading, blueprint.frequency, forecasts, as_of, blueprint.layout.inputs.delay
            )
        windows = build_windows(series, blueprint.layout, issued, as_of)
        if reading.series_id is None and windows.ids == (series.target,):
            # The column matches whatever its case, and must still find its scaler and errors.
            return dataclasses.replace(windows, ids=(str(reading.target),))
        return windows

    def update(
        self,
        data: Source,
        *,
        weather: Source | None = None,
        steps: int | None = None,
        workers: int = 1,
        device: str = "auto",
    ) -> Self:
        """A new model, fine-tuned from this one's weights on newer rows or on a short series."""
        compute = part(resolve({"workers": workers, "device": device}), ComputeSettings)
        return update_model(self, self.prepare(data, weather), workers_for(compute), steps)

    def exported(self) -> Self:
        """The model that `export_onnx` writes: the best blend of the members that ONNX can hold."""
        blueprint = self.card.blueprint
        blueprint = dataclasses.replace(
            blueprint, members=blueprint.exported or blueprint.members, exported=()
        )
        return dataclasses.replace(self, card=dataclasses.replace(self.card, blueprint=blueprint))

    def export_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the point forecast, scaling included, as one graph that has been checked."""
        onnx_export.export_onnx(self.exported(), Path(path).expanduser())
        if self.card.blueprint.exported:
            absent = [name for name, kind in self.card.blueprint.forecasters.items() if not kind.exportable]
            warnings.warn(
                f"ONNX cannot hold {listing(absent)}, so the graph is the best blend of the others. Its "
                "test scores are the leaderboard's row `exported`.",
                stacklevel=2,
            )

    def onnx_inputs(self, data: Source, *, weather: Source | None = None) -> dict[str, dict[str, np.ndarray]]:
        """By series, the exported graph's inputs for the forecast after its last measurement."""
        return onnx_export.onnx_inputs(self, self.prepare(data, weather, as_of=NOW))
