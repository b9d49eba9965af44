"""Why this forecast? The model is asked again with typical inputs, and the real ones are put back in turn.

The recent readings come first, because a model may learn from them how the covariates act. The covariates
then get their Shapley values: what each changes, averaged over orders of putting them back. The changes
along any order add up to the forecast, so their means do too.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.evaluation.settings import OutputSettings
from forecast_pipeline.forecasters.base import forecast_all
from forecast_pipeline.forecasters.baselines import Linear
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.typical import Columns, TypicalInputs
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.serving.notices import notices

TYPICAL, RECENT, OTHERS = "typical_course", "recent_readings", "other_covariates"
SECONDS, FEWEST_FORECASTS, MOST_FORECASTS = 15.0, 8, 128  # rough CPU seconds, and the forecasts they may buy
SECONDS_PER_CALL, SECONDS_PER_VALUE = 0.02, 1e-7  # of laying out the rows, whatever the model
MOST_EXACT = 5  # covariates of which every order is tried


def explain(
    model: Fitted,
    windows: Windows,
    output: OutputSettings,
    series: Iterable[object] | None = None,
    seconds: float | None = None,
    issued: np.ndarray | None = None,
) -> pd.DataFrame:
    """`unique_id`, `ds`, `forecast`, and then the parts that add up to it.

    `issued` holds the forecast's values in the order of those rows, which spares making it again. Its
    fallbacks are then the caller's to report.
    """
    origins = windows.end[_places(windows, series)]
    covariates, delivered = _covariates(windows.layout), windows.delivered(origins)
    if issued is None:
        blended = model.blend(windows, origins, output)
        real, reasons = blended.point, blended.reasons
    else:
        real, reasons = np.zeros(delivered.shape), np.full(len(origins), "")
        real[delivered] = issued
    inputs = TypicalInputs(windows, origins, list(covariates.values()))
    unusual = {name: columns for name, columns in covariates.items() if inputs.differ(columns)}

    @cache
    def forecast(typical: Columns) -> np.ndarray:
        return model.blend(inputs.windows_with(typical), origins, output).point if typical else real

    cost = len(origins) * model.cost(windows) + SECONDS_PER_CALL + SECONDS_PER_VALUE * windows.inputs.size
    affordable = int(np.clip((seconds or SECONDS) / cost, FEWEST_FORECASTS, MOST_FORECASTS))
    parts = dict.fromkeys(covariates, np.zeros_like(real))
    if 2 * len(unusual) > affordable:
        ranked = sorted(unusual, key=lambda name: -_linear_effect(model, inputs, unusual[name]))
        lesser = ranked[affordable // 2 - 1 :]
        unusual[OTHERS] = _joined([unusual.pop(name) for name in lesser])
        parts = {name: part for name, part in parts.items() if name not in lesser}
    everything = _joined(unusual.values())
    parts |= zip(unusual, shapley_values(forecast, list(unusual.values()), affordable), strict=True)
    typical = forecast(everything | {0})
    parts = {TYPICAL: typical, RECENT: forecast(everything) - typical} | parts

    names = np.array(windows.ids, object)[windows.series_of(origins)]
    keys = {
        "unique_id": names[np.nonzero(delivered)[0]],
        "ds": windows.stamps(windows.leads(origins)[delivered]),
    }
    frame = pd.DataFrame(keys | {n: values[delivered] for n, values in ({"forecast": real} | parts).items()})
    frame.attrs["fallback_reasons"] = {name: why for name, why in zip(names, reasons, strict=True) if why}
    frame.attrs["warnings"] = notices(model.anchor, windows)
    return frame


def shapley_values(
    forecast: Callable[[Columns], np.ndarray], covariates: Sequence[Columns], affordable: int
) -> list[np.ndarray]:
    """`forecast` takes the columns that are typical. Where not every order is affordable, each that is drawn
    is also walked backward, which is exact as long as covariates act alone or in pairs."""
    count, random = len(covariates), np.random.default_rng(0)
    if count <= MOST_EXACT and 2**count <= affordable:
        orders: list[Iterable[int]] = list(permutations(range(count)))
    else:
        drawn = [random.permutation(count) for _ in range(affordable // (2 * count))]
        orders = [*drawn, *(order[::-1] for order in drawn)]
    totals = [np.zeros_like(forecast(frozenset())) for _ in covariates]
    for order in orders:
        typical = _joined(covariates)
        for index in order:
            totals[index] += forecast(typical - covariates[index]) - forecast(typical)
            typical -= covariates[index]
    return [total / len(orders) for total in totals]


def _covariates(layout: Layout) -> dict[str, Columns]:
    """By the name of each one's part. A static one never changes, and so belongs to the typical course."""
    holidays = {"holidays": frozenset({layout.past + layout.future})} if layout.inputs.holidays else {}
    taken, found = ("unique_id", "ds", "forecast", TYPICAL, RECENT, OTHERS, *holidays), {}
    for own in (own for own in layout.covariates if own.role != "static"):
        columns = frozenset(column for column, name in enumerate(layout.columns, 1) if name == own.name)
        found[f"{own.name} (covariate)" if own.name in taken else own.name] = columns
    return found | holidays


def _joined(covariates: Iterable[Columns]) -> Columns:
    return frozenset().union(*covariates)


def _places(windows: Windows, series: Iterable[object] | None) -> np.ndarray:
    if series is None:
        return np.arange(len(windows.ids))
    places = {name: place for place, name in enumerate(windows.ids)}
    if not (names := [str(name) for name in series]):
        raise UserError("`series` is empty. Name at least one, or leave it out.")
    for name in names:
        if name not in places:
            raise UserError(f"There is no series {name!r}.{suggestion(name, places)}")
    return np.unique([places[name] for name in names])


def _linear_effect(model: Fitted, inputs: TypicalInputs, columns: Columns) -> float:
    """How much a covariate moves the linear model, which every champion holds and which costs little."""
    real, typical = (
        forecast_all({"linear": Linear()}, model.anchor, windows, inputs.origins)["linear"].point
        for windows in (inputs.windows, inputs.windows_with(columns))
    )
    scale = model.anchor.learnt.scalers(inputs.windows, inputs.origins)[1, :, :1]
    return float(np.abs((real - typical) / scale).mean())
