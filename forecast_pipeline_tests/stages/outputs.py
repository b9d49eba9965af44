"""A quick tune, and the tables that it leaves."""

from dataclasses import dataclass

import pandas as pd

from forecast_pipeline.serving.model import Model
from forecast_pipeline.storage.project import Dataset
from forecast_pipeline_tests.samples import tuned_dataset


@dataclass
class Outputs:
    dataset: Dataset

    def table(self, stage, name):
        return pd.read_parquet(self.dataset.artifacts.current(stage).path / f"{name}.parquet")

    def summary(self, stage):
        return self.dataset.artifacts.current(stage).summary

    @property
    def forecast(self):
        return self.table("forecast", "forecast")

    @property
    def predictions(self):
        return self.table("champion", "test_predictions")

    @property
    def metrics(self):
        return self.table("champion", "metrics").set_index("model")

    @property
    def repairs(self):
        return {repair["kind"]: repair for repair in self.summary("clean_series")["repairs"]}

    @property
    def model(self):
        return Model.load(self.dataset.versions.deployed())


def tuned(root, frame, **settings):
    return Outputs(tuned_dataset(root, frame, **{"trials": 1, "steps": 6, **settings}))
