"""Files in version 1 of each format. Every later release must open them, so never write them again."""

import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import forecast_pipeline as fp
from forecast_pipeline.storage.project import Project

FILES = Path(__file__).parent / "format_1"


@pytest.fixture
def project(tmp_path):
    shutil.copytree(FILES / "data", tmp_path / "data")
    shutil.copytree(FILES / "stored", tmp_path / "output")
    return Project(tmp_path)


def test_settings_open(project):
    settings = project.dataset("load").settings
    assert (settings.target, settings.levels, settings.space["learning_rate"].high) == ("load", (95,), 0.01)


def test_trials_open(project):
    project.trials.publish()
    with duckdb.connect(project.trials.database, read_only=True) as database:
        assert database.sql("SELECT optimizer, number FROM trials").fetchall() == [("gwo", 0), ("gwo", 1)]


def test_the_deployed_model_gives_the_forecast_that_it_gave(project):
    model = fp.load(project.dataset("load").versions.deployed())
    columns = ["forecast", "lo_80", "hi_80", "lo_95", "hi_95"]
    assert [member.forecaster for member in model.card.blueprint.members] == ["linear", "network"]
    pd.testing.assert_frame_equal(
        model.predict(FILES / "data/load.csv")[columns],
        pd.read_csv(FILES / "stored/load/forecast.csv")[columns],
    )
