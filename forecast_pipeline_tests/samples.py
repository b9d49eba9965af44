"""Small series and quick runs for tests."""

import numpy as np
import pandas as pd

# A whole tune in about a second.
QUICK = {
    "horizon": 6,
    "lookback": 24,
    "trials": 3,
    "steps": 12,
    "finalists": 1,
    "confirm_seeds": 1,
    "workers": 1,
    "device": "cpu",
    "pretrained": False,
    "optimizers": ["gwo"],
}


def hourly_load(rows=480, seed=0, start="2023-01-02"):
    """A daily wave with noise that remembers its last step."""
    noise = pd.Series(np.random.default_rng(seed).normal(0, 6, rows)).ewm(alpha=0.4).mean()
    wave = 100 + 20 * np.sin(2 * np.pi * np.arange(rows) / 24)
    return pd.DataFrame({"time": pd.date_range(start, periods=rows, freq="h"), "load": wave + noise})


def make_dataset(root, frame, name="load", **settings):
    """`frame` as `data/<name>.csv` of the project at `root`, with quick settings."""
    from forecast_pipeline.storage.project import Project

    project = Project(root)
    project.data.mkdir(parents=True, exist_ok=True)
    frame.to_csv(project.data / f"{name}.csv", index=False)
    return project.dataset(name, QUICK | settings)


def tuned_dataset(root, frame, name="load", **settings):
    from forecast_pipeline.stages.order import tune_here

    dataset = make_dataset(root, frame, name, **settings)
    tune_here(dataset)
    return dataset
