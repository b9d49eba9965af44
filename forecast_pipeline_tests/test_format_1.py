"""Files in version 1 of each format. Every later release must open them, so never write them again."""

import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import forecast_pipeline as fp
from forecast_pipeline.stages.cleanup import prune
from forecast_pipeline.stages.order import materialize, phase, tune_here
from forecast_pipeline.stages.run import Run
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


@pytest.fixture
def operated(tmp_path):
    """A panel with all its stages' results and two versions."""
    shutil.copytree(FILES / "project/data", tmp_path / "data")
    shutil.copytree(FILES / "project/stored", tmp_path / "output")
    return Project(tmp_path).dataset("feeders", {"pretrained": False})


def arrive(dataset):
    rows = pd.read_csv(dataset.source, parse_dates=["time"])
    later = rows[rows["time"] > rows["time"].max() - pd.Timedelta(days=2)]
    pd.concat([rows, later.assign(time=later["time"] + pd.Timedelta(days=2))]).to_csv(
        dataset.source, index=False
    )


def run(dataset, job):
    made = {}
    return [materialize(dataset, stage, made=made) for stage in phase(job)][-1].summary


def test_a_refresh_gives_the_point_forecast_that_it_gave(operated):
    before = pd.read_csv(operated.output / "forecast.csv")
    run(operated, "refresh")
    columns = ["unique_id", "ds", "forecast", "model_version"]
    pd.testing.assert_frame_equal(
        pd.read_csv(operated.output / "forecast.csv")[columns], before[columns], rtol=1e-6
    )


def test_it_is_retrained_tuned_rolled_back_and_pruned_with_its_trials_kept(operated):
    arrive(operated)
    run(operated, "retrain")
    assert operated.versions.state().events[-1].action in ("promoted", "refused")
    assert materialize(operated, "deployed_model", run=Run(promote=True)).summary["version"] == 3
    with pytest.raises(fp.UserError, match="from an earlier release"):
        materialize(operated, "comparison_report")

    assert tune_here(operated, Run(promote=True))["forecast"].summary["model_version"] == 4
    with duckdb.connect(operated.project.trials.database, read_only=True) as database:
        assert database.sql("SELECT count(*), count(DISTINCT search_id) FROM trials").fetchall() == [(4, 2)]
    operated.versions.roll_back(1)
    assert prune(operated, keep=0) and run(operated, "refresh")["model_version"] == 1
    assert not pd.read_csv(operated.output / "forecast.csv")["fallback"].any()


def test_a_model_is_updated_and_saved_over_its_old_folder(operated):
    folder = operated.versions.deployed()
    updated = fp.load(folder).update(operated.source)
    updated.save(folder, overwrite=True)
    assert (
        fp.load(folder)
        .predict(operated.source)["forecast"]
        .equals(updated.predict(operated.source)["forecast"])
    )
