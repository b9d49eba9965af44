import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.stages.order import materialize
from forecast_pipeline_tests.report.pages import HOSTILE_TARGET
from forecast_pipeline_tests.samples import hourly_load, tuned_dataset


@pytest.fixture(scope="session")
def compared(tmp_path_factory):
    """Two optimizers with repeats, and the ablation. Tests that change it work on a copy."""
    dataset = tuned_dataset(
        tmp_path_factory.mktemp("compared"),
        hourly_load(1200).drop([50, 51]),
        optimizers=["gwo", "gwo-bo"],
        trials=6,
        trial_steps=6,
        repeats=2,
        ablation=True,
    )
    materialize(dataset, "comparison_report")
    return dataset


@pytest.fixture(scope="session")
def panel(tmp_path_factory):
    """Awkward names, sizes a thousandfold apart, and one series that is far too short."""
    shapes = {"a'; drop": (480, 3), "变电站": (480, 1), "=1+1": (480, 1000), "<img src=x>": (10, 1)}
    frame = pd.concat(
        hourly_load(rows, seed).assign(feeder=name, load=lambda f, size=size: np.round(f["load"] * size, 3))
        for seed, (name, (rows, size)) in enumerate(shapes.items())
    ).rename(columns={"load": HOSTILE_TARGET})
    dataset = tuned_dataset(tmp_path_factory.mktemp("panel"), frame, "负荷 #1", series_id="feeder")
    materialize(dataset, "comparison_report")
    return dataset
