import shutil

import pytest

from forecast_pipeline.stages.order import tune_here
from forecast_pipeline.storage.project import Project
from forecast_pipeline_tests.defs.operating import ROWS, ready, write_dataset


@pytest.fixture(autouse=True)
def own_dagster_home(monkeypatch):
    monkeypatch.delenv("DAGSTER_HOME", raising=False)


@pytest.fixture(scope="session")
def tuned(tmp_path_factory):
    project = write_dataset(tmp_path_factory.mktemp("tuned"), ROWS[:480])
    tune_here(project.dataset("load"))
    ready(project)
    return project


@pytest.fixture
def deployed(tuned, tmp_path):
    """A project whose model has learnt the first 480 of the ROWS."""
    shutil.copytree(tuned.root, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path)


@pytest.fixture
def operator(deployed):
    return ready(deployed)
