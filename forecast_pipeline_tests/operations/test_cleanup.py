import shutil

import pytest

import forecast_pipeline as fp
from forecast_pipeline.stages.cleanup import prune
from forecast_pipeline.stages.order import materialize, tune_here
from forecast_pipeline.stages.run import Run
from forecast_pipeline_tests.samples import hourly_load, tuned_dataset
from forecast_pipeline_tests.serving.models import with_network


@pytest.fixture
def grown(dataset, arrive, rows):
    """Tuned on two snapshots. Version 3 is deployed, from the second."""
    materialize(arrive(rows[:484]), "deployed_model", run=Run(promote=True))
    tune_here(later := arrive(rows[:490]))
    materialize(later, "deployed_model", run=Run(promote=True))
    materialize(later, "forecast")
    return later


def contents(folder):
    return {path for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_pruning_leaves_all_that_the_current_results_need(grown):
    lasting = contents(grown.output / "trials") | contents(grown.output / "issued")
    removed = {path.parent.name for path, size in prune(grown, keep=0) if size}
    assert {"windows", "cache", "champion", "gwo", "models"} <= removed
    assert grown.versions.kept() == [2, 3]
    assert lasting <= contents(grown.output)

    reports = []
    tune_here(grown, Run(reports.append))
    assert not reports
    assert materialize(grown, "comparison_report").summary["verdict"]
    assert grown.versions.roll_back().version == 2


def test_the_deployed_models_champion_stays_with_its_searches(grown):
    grown.versions.roll_back(1)
    champion = materialize(grown, "deployed_model").summary["champion"]
    prune(grown, keep=0)
    search = grown.artifacts.get("champion", champion).source("search_result/gwo")
    assert search.summary["params"]


def test_a_dry_run_lists_what_a_real_one_removes(grown):
    before = contents(grown.output)
    listed = prune(grown, keep=1, dry_run=True)
    assert contents(grown.output) == before
    assert listed and prune(grown, keep=1) == listed
    assert prune(grown, keep=1) == []


def test_nothing_that_a_running_search_may_read_is_removed(grown):
    with grown.artifacts.lock("search_result/gwo"):
        removed = {part for path, _ in prune(grown, keep=0) for part in path.parts}
    assert "raw_series" in removed
    assert not removed & {"windows", "anchor", "cache", "search_result", "final_model"}


def test_the_model_that_another_datasets_retraining_starts_from_stays(grown):
    start = grown.versions.path(1)
    shutil.rmtree(start)
    with_network(hourly_load()).save(start)
    other = tuned_dataset(grown.project.root, hourly_load(start="2024-01-01"), "other", init_from=str(start))
    assert fp.load(other.versions.deployed()).card.blueprint.starts_from == {str(start)}
    prune(grown, keep=0)
    assert grown.versions.kept() == [1, 2, 3]
