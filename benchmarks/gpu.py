"""The device tests, then trials per minute on a GPU. It needs torch, NumPy, SciPy, pandas and pytest alone.

python -m benchmarks.gpu [DEVICE]
"""

import sys
import time

import numpy as np
import pytest

from forecast_pipeline.models.outcomes import Job
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search.loop import trial_recipe
from forecast_pipeline.search.settings import SearchSettings
from forecast_pipeline.search.space import build_space
from forecast_pipeline.search.workers import ThreadWorkers, resolve_device
from forecast_pipeline_tests.training_data import training_data, wave

TRIALS = 16
MODES = {
    "eager": (1, False),
    "eager, 4 at once": (4, False),
    "captured": (1, True),
    "captured, 4 at once": (4, True),
}


def main(device: str = "cuda") -> int:
    resolve_device(device)
    status = pytest.main(["-q", "forecast_pipeline_tests/devices"])
    data, space = (
        training_data(wave(17_520), horizon=24, lookback=168),
        build_space(Recipe(), {}, True, 168, 24),
    )
    points = np.random.default_rng(0).random((TRIALS, len(space.dimensions)))
    jobs = [Job(trial_recipe(space.recipe(space.params(point)), SearchSettings()), 0) for point in points]
    rates = {}
    for name, (count, graphs) in MODES.items():
        workers = ThreadWorkers(count, device, graphs)
        list(workers.run(data, jobs[:count]))  # the first trainings load kernels
        started = time.perf_counter()
        rates[name] = 60 * len(list(workers.run(data, jobs))) / (time.perf_counter() - started)
        print(f"{name}: {rates[name]:.0f} trials a minute, {rates[name] / rates['eager']:.1f}× eager")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
