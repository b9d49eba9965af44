import numpy as np
import pandas as pd
import pytest

from forecast_pipeline.stages.order import materialize
from forecast_pipeline_tests.report.pages import HOSTILE_SERIES, HOSTILE_TARGET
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
    shapes = {"a'; drop": (480, 3), "变电站": (480, 1), "=1+1": (480, 1000), HOSTILE_SERIES: (10, 1)}
    frame = pd.concat(
        hourly_load(rows, seed).assign(feeder=name, load=lambda f, size=size: np.round(f["load"] * size, 3))
        for seed, (name, (rows, size)) in enumerate(shapes.items())
    ).rename(columns={"load": HOSTILE_TARGET})
    dataset = tuned_dataset(tmp_path_factory.mktemp("panel"), frame, "负荷 #1", series_id="feeder")
    materialize(dataset, "comparison_report")
    return dataset


@pytest.fixture(scope="session")
def day_ahead(tmp_path_factory):
    """With weather and the user's own forecast. The coming day is that on which the clocks go back."""
    times = pd.date_range(end="2023-10-29 23:00", periods=1600, freq="h", tz="Europe/Berlin")
    random = np.random.default_rng(0)
    frame = hourly_load(1600).assign(time=times, temp=random.normal(size=1600))
    frame["load"] += 5 * frame["temp"]
    frame["=vendor"] = frame["load"] + random.normal(0, 9, 1600)
    frame.loc[times > "2023-10-28 09:00+02:00", "load"] = np.nan
    dataset = tuned_dataset(
        tmp_path_factory.mktemp("day_ahead"),
        frame,
        target="load",
        future_covariates=["temp"],
        compare_with=["=vendor"],
        issue_time="10:00",
        timezone="Europe/Berlin",
        levels=[80, 95],
        quantiles=[0.05],
    )
    materialize(dataset, "comparison_report")
    return dataset


@pytest.fixture(scope="session")
def constant(tmp_path_factory):
    """Without a time column."""
    dataset = tuned_dataset(
        tmp_path_factory.mktemp("constant"), pd.DataFrame({"load": np.zeros(300)}), horizon=1
    )
    materialize(dataset, "comparison_report")
    return dataset
