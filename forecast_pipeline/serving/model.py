"""A fitted model: a folder that holds all it needs to forecast from new rows."""

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.intervals import REMEMBERED, Errors, newest
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.models import pretrained
from forecast_pipeline.models.baselines import make_baselines
from forecast_pipeline.models.foundation import Foundation
from forecast_pipeline.models.networks import seeded_network
from forecast_pipeline.models.parameters import weights_of, with_weights
from forecast_pipeline.schema import changed, part
from forecast_pipeline.series.fallback import REASONS, fallback_reasons
from forecast_pipeline.series.loading import Source, load_rows
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.origins import scored_between
from forecast_pipeline.series.scale import Scaler
from forecast_pipeline.series.scaled_rows import scaler_for
from forecast_pipeline.series.settings import SPELLING, ReadSettings
from forecast_pipeline.series.windows import Windows, build_windows
from forecast_pipeline.serving.blueprint import Card
from forecast_pipeline.serving.calibration import Calibration, Units
from forecast_pipeline.serving.ensemble import Ensemble
from forecast_pipeline.settings import plain_values, require_usable, resolve
from forecast_pipeline.storage import files, records

METRICS = "metrics.parquet"
PRETRAINED_ERRORS = 24  # each costs the pretrained model a forecast


@dataclass(frozen=True)
class Fitted:
    """Per series: its scaler, and the rows that the model has seen."""

    ids: tuple[str, ...]
    offset: np.ndarray
    scale: np.ndarray
    rows: np.ndarray
    until: np.ndarray  # the time of the last of them
    last_value: np.ndarray


@dataclass(frozen=True, repr=False)
class Model:
    card: Card
    ensemble: Ensemble
    fitted: Fitted
    calibration: Calibration
    metrics: pd.DataFrame | None = None  # from `fit`: the test scores of the champion and its rivals

    def __repr__(self) -> str:
        blueprint = self.card.blueprint
        members = ", ".join(f"{member.name} {member.weight:.2f}" for member in blueprint.members)
        return f"Model({blueprint.reading.target!r}, horizon {blueprint.layout.horizon}: {members})"

    def predict(
        self, data: Source, *, weather: Source | None = None, recalibrate: bool = False, **settings: Any
    ) -> pd.DataFrame:
        """The horizon after each series' last measurement, laid out as `forecast.csv`.

        `settings` are `levels`, the bounds, and those that say how `data` is written. With `recalibrate`
        the intervals first learn from the model's errors on the rows since it was trained, which takes
        longer. `frame.attrs["fallback_reasons"]` says, by series, why a baseline stood in, and
        `frame.attrs["in_sample"]` whether the model was trained on times that it forecasts.
        """
        reading, output = self.card.blueprint.reading, self.card.blueprint.output
        if settings := plain_values(settings):
            require_usable(settings)
            given = resolve(changed(output), settings)
            output = part(given, OutputSettings)
            reading = dataclasses.replace(
                reading, **{n: getattr(given, n) for n in SPELLING if n in settings}
            )
        windows = self.prepare(data, weather, reading)
        frame = (self.recalibrated(windows) if recalibrate else self).forecast(windows, output)
        until = dict(zip(self.fitted.ids, self.fitted.until, strict=True))
        cutoffs = zip(windows.ids, windows.times[windows.end - 1], strict=True)
        frame.attrs["in_sample"] = windows.frequency is not None and any(
            cutoff < until.get(name, cutoff) for name, cutoff in cutoffs
        )
        return frame

    def prepare(
        self, data: Source, weather: Source | None = None, reading: ReadSettings | None = None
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
        series, issued = load_rows(data, reading, blueprint.frequency, weather)
        windows = build_windows(series, blueprint.layout, issued)
        if reading.series_id is None and windows.ids == (series.target,):
            # The column matches whatever its case, and must still find its scaler and errors.
            return dataclasses.replace(windows, ids=(str(reading.target),))
        return windows

    def forecast(self, windows: Windows, output: OutputSettings) -> pd.DataFrame:
        origins, levels = windows.end, output.all_levels
        foundation, reasons = self.foundation(windows), fallback_reasons(windows, origins)
        point = output.bounded(self._point(foundation, origins, reasons))
        offsets = np.stack(  # (2, levels, series, horizon)
            [
                self.calibration.offsets(name, scale, reason > 0, levels)
                for name, scale, reason in zip(
                    windows.ids, foundation.scaler.scale[:, 0], reasons, strict=True
                )
            ],
            axis=2,
        )
        low, high = output.bounded(point + offsets)
        delivered = windows.delivered(origins)
        series = np.nonzero(delivered)[0]
        columns = {
            "unique_id": np.array(windows.ids, dtype=object)[series],
            "ds": windows.stamps(windows.leads(origins)[delivered]),
            "forecast": point[delivered],
        }
        for index, level in enumerate(levels):
            columns |= {f"lo_{level:g}": low[index][delivered], f"hi_{level:g}": high[index][delivered]}
        frame = pd.DataFrame(
            columns
            | {
                "cutoff": windows.stamps(origins[series] - 1),
                "issued_at": pd.Timestamp.now("UTC").floor("s"),
                "model_version": self.card.version,
                "fallback": reasons[series] > 0,
            }
        )
        frame.attrs["fallback_reasons"] = {
            n: REASONS[r] for n, r in zip(windows.ids, reasons, strict=True) if r
        }
        return frame

    def backtest(self, windows: Windows, origins: np.ndarray) -> np.ndarray:
        """(origins, horizon): what `forecast` would have said at each."""
        point = self._point(self.foundation(windows), origins, fallback_reasons(windows, origins))
        return self.card.blueprint.output.bounded(point)

    def seen(self, windows: Windows) -> np.ndarray:
        """Per series of `windows`, the row after the last that the model was trained on."""
        return windows.rows_after(dict(zip(self.fitted.ids, self.fitted.until, strict=True)))

    def recalibrated(self, windows: Windows) -> "Model":
        """The same model, with intervals that have learnt from its errors since it was trained."""
        origins = scored_between(windows, self.seen(windows), windows.end)
        series = windows.series_of(origins)
        uses_pretrained = any(member.name == pretrained.NAME for member in self.card.blueprint.members)
        origins = origins[newest(series, PRETRAINED_ERRORS if uses_pretrained else REMEMBERED)]
        if not len(origins):
            return self
        errors = Errors(
            windows.actual[windows.leads(origins)] - self.backtest(windows, origins),
            windows.series_of(origins),
            origins,
        )
        units = Units(windows.ids, self.foundation(windows).scaler.scale[:, 0])
        return dataclasses.replace(self, calibration=self.calibration.with_errors(errors, units))

    def foundation(self, windows: Windows) -> Foundation:
        """A series that the model has not learnt is scaled by its own rows."""
        fitted = self.fitted
        learnt = {name: i for i, name in enumerate(fitted.ids) if fitted.rows[i] >= windows.layout.warmup}
        index = np.array([learnt.get(name, -1) for name in windows.ids])
        scaler = Scaler(fitted.offset[index], fitted.scale[index])
        if (new := index < 0).any():
            own = scaler_for(windows, windows.end)
            scaler.offset[new], scaler.scale[new] = own.offset[new], own.scale[new]
        return Foundation(windows, windows.end, scaler, self.ensemble.baselines)

    def _point(self, foundation: Foundation, origins: np.ndarray, reasons: np.ndarray) -> np.ndarray:
        blueprint, windows = self.card.blueprint, foundation.windows
        point = foundation.predict(self.ensemble, origins)
        for member in blueprint.members:
            if member.name == pretrained.NAME:
                model, context = str(blueprint.pretrained.pretrained), blueprint.pretrained.pretrained_context
                # The ensemble counted this member as 0 in scaled units, which is the series' offset.
                offset = foundation.scaler.offset[windows.series_of(origins), :1]
                point += member.weight * (pretrained.forecast(model, context, windows, origins) - offset)
        # A series without one whole season has none to repeat.
        seasonless = origins - windows.first[windows.series_of(origins)] < windows.layout.season
        for name, poor in ((blueprint.fallback, (reasons > 0) & ~seasonless), ("naive", seasonless)):
            if poor.any():
                point[poor] = foundation.predict(foundation.baselines[name], origins[poor])
        return point

    def update(
        self,
        data: Source,
        *,
        weather: Source | None = None,
        steps: int | None = None,
        workers: int = 1,
        device: str = "auto",
    ) -> "Model":
        """A new model, fine-tuned from this one's weights on newer rows or on a short series."""
        from forecast_pipeline.search.settings import ComputeSettings
        from forecast_pipeline.search.workers import workers_for
        from forecast_pipeline.serving.updating import update_model

        compute = part(resolve({"workers": workers, "device": device}), ComputeSettings)
        return update_model(self, self.prepare(data, weather), workers_for(compute), steps)

    def export_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the point forecast, scaling included, as one graph that has been checked against PyTorch."""
        from forecast_pipeline.serving.onnx_export import export_onnx

        export_onnx(self, Path(path).expanduser())

    def onnx_inputs(self, data: Source, *, weather: Source | None = None) -> dict[str, dict[str, np.ndarray]]:
        """By series, the exported graph's inputs for the forecast after its last measurement."""
        from forecast_pipeline.serving.onnx_export import onnx_inputs

        return onnx_inputs(self, self.prepare(data, weather))

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """`overwrite` replaces a saved model, and nothing else."""
        folder = Path(folder).expanduser()
        taken = folder.exists() and (folder.is_file() or any(folder.iterdir()))
        if taken and not overwrite:
            raise UserError(
                f"{folder} already exists. Save the model under a new name, or remove that first."
            )
        with files.atomic(folder, replace_folder=taken) as temporary:
            temporary.mkdir()
            records.write(temporary, "model", self.card)
            records.write(temporary, "series", self.fitted)
            records.write_arrays(temporary / "weights.safetensors", weights_of(self.ensemble))
            self.calibration.save(temporary)
            if self.metrics is not None:
                self.metrics.to_parquet(temporary / METRICS, index=False)
            ours = {METRICS, *(path.name for path in temporary.iterdir())}
            if taken and (folder.is_file() or any(path.name not in ours for path in folder.iterdir())):
                raise UserError(f"{folder} holds more than a saved model, so it is not overwritten.")

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Model":
        folder = Path(folder).expanduser()
        try:
            card = records.read(folder, "model", Card)
            blueprint = card.blueprint
            networks = [
                seeded_network(plan.recipe, blueprint.layout, plan.seed) for plan in blueprint.networks
            ]
            ensemble = Ensemble(blueprint.members, make_baselines(blueprint.layout), networks)
            with_weights(ensemble, records.read_arrays(folder / "weights.safetensors"))
            metrics = pd.read_parquet(folder / METRICS) if (folder / METRICS).exists() else None
            fitted = records.read(folder, "series", Fitted)
            return cls(card, ensemble, fitted, Calibration.load(folder), metrics)
        except UserError:
            raise
        except (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
            raise UserError(f"{folder} is not a whole saved model: {error}") from error
