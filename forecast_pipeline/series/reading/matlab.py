"""The vectors of a MATLAB file, as columns."""

import math
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError, suggestion
from forecast_pipeline.series.limits import MAX_INPUT_VALUES, check_size
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.reading.table import fits


def matlab_frame(path: Path, target: str | None) -> pd.DataFrame:
    """The vectors that are as long as the target."""
    from scipy.io.matlab import MatReadError, loadmat, whosmat

    try:
        values = sum(math.prod(shape) for _, shape, kind in whosmat(path) if kind != "sparse")
        check_size(values, MAX_INPUT_VALUES, f"values in {path.name}", "Save only the needed variables.")
        variables = loadmat(path, simplify_cells=True)
    except UserError:
        raise
    except (
        MatReadError,
        NotImplementedError,
        ValueError,
        TypeError,
        IndexError,
        OSError,
        zlib.error,
    ) as error:
        raise UserError(
            f"{path.name} cannot be read as a MATLAB file of version 7 or older. Save it with `save -v7`."
        ) from error

    vectors = dict(_vectors({name: value for name, value in variables.items() if not name.startswith("__")}))
    if not vectors:
        raise UserError(
            f"{path.name} holds no numeric vector or matrix. Save tables with `writetable` as CSV."
        )
    lengths = {len(v) for name, v in vectors.items() if target is None or fits(name, target)}
    if len(lengths) != 1:
        cause = f"no variable {target!r}.{suggestion(target, vectors)}" if target else "several series."
        raise UserError(f"{path.name} holds {cause} Name one of {listing(vectors)} with `target`.")
    return pd.DataFrame({name: vector for name, vector in vectors.items() if len(vector) in lengths})


def _vectors(variables: dict, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _vectors(value, f"{prefix}{name}.")
        elif not isinstance(value, np.ndarray) or value.size < 2:
            continue
        elif value.ndim == 1 and value.dtype.kind in "biufUO":
            yield prefix + name, value
        elif value.ndim == 2 and value.dtype.kind in "biuf":
            # Time runs along the longer side.
            for number, vector in enumerate(value.T if len(value) >= len(value.T) else value, 1):
                yield f"{prefix}{name}_{number}", vector
