"""What a user must know about the inputs of one forecast."""

import numpy as np

from forecast_pipeline.models.anchor import Anchor
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.windows import Windows

ALWAYS = ("interpolated", "extended", "old_rows", "not_learnt")
IF_RECENT = ("bad_readings", "meter_resets", "level_shifts")


def notices(anchor: Anchor, windows: Windows) -> list[str]:
    recent = windows.end[:, None] - 1 - np.arange(windows.layout.lookback)
    kinds = ALWAYS + IF_RECENT * bool(np.isnan(windows.trusted[recent]).any())
    found = [repair.detail for repair in windows.repairs if repair.kind in kinds]
    if not (covariates := windows.layout.columns):
        return found
    low, high = np.concatenate([inputs.bounds for inputs in anchor.inputs(windows, windows.end)], axis=1)
    for index, name in enumerate(covariates):
        if len(far := np.flatnonzero(np.isfinite(low[:, index]))):
            edges = low[far[0], index], high[far[0], index]
            values = _read(windows, windows.end[far[0]], index)
            extreme = values[np.nanargmax(np.abs(values - np.mean(edges)))]
            series = f" Series: {listing(np.array(windows.ids)[far], 10)}." * (len(windows.ids) > 1)
            found.append(
                f"The covariate {name!r} reaches {extreme:g}, far outside its trained range of {edges[0]:g} "
                f"to {edges[1]:g}. It was held within that range. Check its values and its unit.{series}"
            )
    return found


def _read(windows: Windows, origin: int, index: int) -> np.ndarray:
    """The values of a covariate in one window."""
    layout = windows.layout
    ahead = layout.horizon * (index >= layout.past)
    values = windows.inputs[origin - layout.covariate_context : origin + ahead, 1 + index]
    if ahead and windows.issued is not None:
        return np.r_[values, windows.issued[origin, :, index - layout.past]]
    return values
