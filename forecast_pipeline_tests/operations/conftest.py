import shutil

import pytest

from forecast_pipeline_tests.samples import hourly_load, make_dataset, tuned_dataset


@pytest.fixture(scope="package")
def rows():
    return hourly_load(900)


@pytest.fixture(scope="package")
def original(tmp_path_factory, rows):
    return tuned_dataset(tmp_path_factory.mktemp("tuned"), rows[:480])


@pytest.fixture
def dataset(original, tmp_path, rows):
    """Tuned and deployed on the first 480 of `rows`."""
    shutil.copytree(original.project.root, tmp_path, dirs_exist_ok=True)
    return make_dataset(tmp_path, rows[:480])


@pytest.fixture
def arrive(tmp_path):
    """Replaces the dataset's file, and reads it."""
    from forecast_pipeline.stages.order import materialize

    def arrive(frame, **settings):
        dataset = make_dataset(tmp_path, frame, **settings)
        materialize(dataset, "raw_series")
        materialize(dataset, "clean_series")
        return dataset

    return arrive
