"""A blueprint fitted to rows: its forecasts from windows, and its folder."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from safetensors import SafetensorError

from forecast_pipeline import forecasters
from forecast_pipeline.errors import Damaged, UserError
from forecast_pipeline.evaluation.blend import FALLBACKS, Blend, blend
from forecast_pipeline.evaluation.intervals import REMEMBERED, newest
from forecast_pipeline.evaluation.own_limits import Limits
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.forecasters.base import Predictor, Stateless, forecast_all
from forecast_pipeline.models.anchor import Anchor
from forecast_pipeline.models.parameters import weights_of, with_weights
from forecast_pipeline.series.learnt import Learnt
from forecast_pipeline.series.origins import affordable, scored_between
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Card, forecaster_of
from forecast_pipeline.serving.calibration import Calibration
from forecast_pipeline.serving.notices import notices
from forecast_pipeline.storage import checksums, files, format_1, records

METRICS, ANCHOR, MEMBERS = "metrics.parquet", "anchor.safetensors", "members"
RECALIBRATION_SECONDS = 3.0


@dataclass(frozen=True, repr=False)
class Fitted:
    card: Card
    anchor: Anchor
    predictors: Mapping[str, Predictor]  # by the names in `Blueprint.forecasters`
    calibration: Calibration
    metrics: pd.DataFrame | None = None  # from `fit`: the test scores of the champion and its rivals

    def __repr__(self) -> str:
        blueprint = self.card.blueprint
        members = ", ".join(f"{member.name} {member.weight:.2f}" for member in blueprint.members)
        return f"Model({blueprint.reading.target!r}, horizon {blueprint.layout.horizon}: {members})"

    def blend(self, windows: Windows, origins: np.ndarray, output: OutputSettings | None = None) -> Blend:
        blueprint, learnt = self.card.blueprint, self.anchor.learnt
        stand_ins = {
            name: kind() for name in FALLBACKS if issubclass(kind := forecasters.named(name), Stateless)
        }
        predictors = stand_ins | {member.name: self.predictors[member.name] for member in blueprint.members}
        forecasts = forecast_all(predictors, self.anchor, windows, origins)
        places = learnt.places(windows)
        limits = Limits.at(
            windows, origins, output or blueprint.output, learnt.negative[places] & (places >= 0)
        )
        return blend(blueprint.members, blueprint.fallback, forecasts, windows, origins, limits)

    def forecast(self, windows: Windows, output: OutputSettings) -> pd.DataFrame:
        origins, probabilities = windows.end, output.probabilities
        blended, delivered = self.blend(windows, origins, output), windows.delivered(origins)
        quantiles = self.calibration.quantiles(windows, origins, blended, np.array([*probabilities.values()]))
        series = np.nonzero(delivered)[0]
        frame = pd.DataFrame(
            {
                "unique_id": np.array(windows.ids, dtype=object)[series],
                "ds": windows.stamps(windows.leads(origins)[delivered]),
                "forecast": blended.point[delivered],
                **dict(zip(probabilities, quantiles[delivered].T, strict=True)),
                "cutoff": windows.stamps(windows.last[series]),
                "issued_at": pd.Timestamp.now("UTC").floor("s"),
                "model_version": self.card.version,
                "fallback": blended.reasons[series] != "",
            }
        )
        frame.attrs["fallback_reasons"] = {
            n: r for n, r in zip(windows.ids, blended.reasons, strict=True) if r
        }
        frame.attrs["warnings"] = notices(self.anchor, windows)
        frame.attrs["repairs"] = [dataclasses.asdict(repair) for repair in windows.repairs]
        return frame

    @property
    def until(self) -> int:
        """The time of the last row of any series that the model was trained on."""
        return int(self.anchor.learnt.until.max())

    def cost(self, windows: Windows) -> float:
        """Rough CPU seconds per origin."""
        return 1e-4 + sum(forecaster_of(member).cost(windows) for member in self.card.blueprint.members)

    def recalibrated(self, windows: Windows) -> Self:
        """The same model, with intervals that have learnt from its errors on rows that it has not seen."""
        known = self.anchor.learnt.places(windows) >= 0
        origins = scored_between(windows, np.where(known, windows.rows_after(self.until), 0), windows.end)
        origins = origins[newest(windows.series_of(origins), REMEMBERED)]
        origins = affordable(windows, origins, max(8, int(RECALIBRATION_SECONDS / self.cost(windows))))
        if not len(origins):
            return self
        return dataclasses.replace(
            self, calibration=self.calibration.after(windows, origins, self.blend(windows, origins))
        )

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
            records.write(temporary, "series", self.anchor.learnt)
            records.write_arrays(temporary / ANCHOR, weights_of(self.anchor))
            self.calibration.save(temporary)
            # By number, so that no name in a model becomes a path.
            for index, name in enumerate(self.card.blueprint.forecasters):
                (own := temporary / MEMBERS / str(index)).mkdir(parents=True)
                self.predictors[name].save(own)
            if self.metrics is not None:
                self.metrics.to_parquet(temporary / METRICS, index=False)
            checksums.seal(temporary)
            ours = {METRICS, format_1.WEIGHTS, *(path.name for path in temporary.iterdir())}
            if taken and (folder.is_file() or any(path.name not in ours for path in folder.iterdir())):
                raise UserError(f"{folder} holds more than a saved model, so it is not overwritten.")

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        folder = Path(folder).expanduser()
        try:
            checksums.verify(folder / "model.json")
            with format_1.current(folder) as current:
                return cls._read(current)
        except Damaged as error:
            raise UserError(f"{folder} is not a whole saved model: {error.cause}") from error
        except UserError:
            raise
        except (OSError, ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
            raise UserError(f"{folder} is not a whole saved model: {error}") from error

    @classmethod
    def _read(cls, folder: Path) -> Self:
        card = records.read(folder, "model", Card)
        layout = card.blueprint.layout
        anchor = Anchor(layout, records.read(folder, "series", Learnt))
        with_weights(anchor, records.read_arrays(folder / ANCHOR))
        predictors = {
            name: forecaster.load(folder / MEMBERS / str(index), layout)
            for index, (name, forecaster) in enumerate(card.blueprint.forecasters.items())
        }
        metrics = pd.read_parquet(folder / METRICS) if (folder / METRICS).exists() else None
        return cls(card, anchor, predictors, Calibration.load(folder), metrics)
