"""What the assets show, and how they fit into somebody else's deployment."""

import dagster as dg
import pandas as pd
import pytest
import sqlalchemy

from forecast_pipeline.defs.build import build_definitions
from forecast_pipeline.defs.internals import synced_at_the_end
from forecast_pipeline.defs.markdown import escaped
from forecast_pipeline.defs.resources import Device
from forecast_pipeline.stages import search
from forecast_pipeline.stages.data import source_hash
from forecast_pipeline.stages.order import materialize
from forecast_pipeline.stages.run import Run
from forecast_pipeline.stages.turns import training_turn
from forecast_pipeline_tests.defs.operating import Operator, trials_of, write_dataset
from forecast_pipeline_tests.samples import hourly_load


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    rows = hourly_load().assign(temperature=lambda frame: frame["load"].shift(3).bfill())
    rows = pd.concat([rows, rows[5:7]]).rename(columns={"load": "<b>load</b>"})
    settings = {"target": "<b>load</b>", "past_covariates": ["temperature"], "workers": 2}
    operator = Operator(
        write_dataset(tmp_path_factory.mktemp("tuned"), rows, **settings), device=Device(workers=1)
    )
    operator.sense("datasets")
    assert operator.run("tune", trials=4, space={"hidden": [8, 16]}).success
    return operator


def cells(table):
    return [record.data for record in table.records]


def test_launchpad_settings_override_the_toml_for_one_run(tuned):
    assert tuned.shown("search_result", "load|gwo")["trials"] == 4
    assert tuned.project.dataset("load").settings.trials == 3


def test_the_device_resource_overrides_the_toml(tuned):
    shown = tuned.shown("search_result", "load|gwo")
    assert (shown["device"], shown["workers"]) == ("cpu", 1)


def test_the_launchpad_refuses_a_wrong_type_and_the_run_a_wrong_value(tuned):
    with pytest.raises(dg.DagsterInvalidConfigError, match="horizon"):
        tuned.run("tune", horizon="soon")
    failure = tuned.run("tune", horizon=-1).failure_data_for_node("tune_dataset")
    assert "`horizon` is -1" in failure.user_failure_data.description


def test_clean_series_shows_rows_dates_repairs_and_columns(tuned):
    shown = tuned.shown("clean_series")
    assert (shown["dagster/partition_row_count"], shown["start"]) == (480, "2023-01-02T00:00:00")
    assert "2" in [repair["count"] for repair in cells(shown["repairs"])]
    assert "past:temperature" in [column.name for column in shown["dagster/column_schema"].columns]
    assert shown["figure"].startswith("![clean_series](data:image/png;base64,iVBOR")


def test_a_forecast_traces_back_to_its_rows_settings_trials_and_version(tuned):
    shown = tuned.shown("forecast")
    assert shown["data_hash"] == source_hash(tuned.project.data / "load.csv")
    assert (shown["model_version"], shown["settings"]["trials"]) == (1, 4)
    assert shown["champion"] == tuned.shown("champion")["fingerprint"]
    journal = {(trial.search_id, str(trial.number)) for trial in trials_of(tuned.project).itertuples()}
    assert {(m["search_id"], m["trial"]) for m in cells(shown["members"])} <= journal | {("", "")}
    sources = shown["dagster/column_lineage"].deps_by_column["forecast"]
    assert {source.column_name for source in sources} == {"y", "past:temperature"}


def test_every_check_is_evaluated_for_its_partition(tuned):
    keys = tuned.repository.asset_graph.asset_check_keys
    assert len(keys) == 16
    assert {tuned.check(key.asset_key.path, key.name).partition for key in keys} == {"load", "load|gwo"}


def test_each_forecaster_shows_its_score_and_cost_or_why_it_has_none(tuned):
    trees = tuned.shown("trees", "load")
    assert 0 < trees["rmse"] < 10 and trees["seconds"] > 0 and trees["validation_score"] > 0
    assert "does not suit" in tuned.shown("ets", "load")["left_out"]


def test_quick_writes_touch_no_other_database(tuned, tmp_path):
    other = sqlalchemy.create_engine(f"sqlite:///{tmp_path / 'other.db'}")
    with (
        synced_at_the_end(tuned.instance),
        other.connect() as theirs,
        tuned.instance.run_storage.connect() as ours,
    ):
        assert not other.pool.dispatch.connect.parent_listeners
        assert [own.exec_driver_sql("PRAGMA synchronous").scalar() for own in (ours, theirs)] == [1, 2]
    assert "connect" not in vars(tuned.instance.run_storage)


def test_a_search_logs_its_progress(tuned):
    (run,) = tuned.instance.get_runs(dg.RunsFilter(job_name="search"))
    assert any("trial 0 of 4" in entry.user_message for entry in tuned.instance.all_logs(run.run_id))


def test_a_refresh_and_a_rollback_do_not_wait_for_a_training(tuned):
    with training_turn(tuned.project.dataset("load"), Run()):
        assert tuned.run("refresh").success
        assert tuned.run("roll_back", ops={"roll_back_dataset": {"config": {"version": 1}}}).success


def test_names_stay_text_in_markdown():
    assert escaped("![x](y)\n<b>") == r"!\[x\](y) \<b\>"


def test_in_a_backfill_a_failed_search_materializes_as_failed(tmp_path, monkeypatch):
    operator = Operator(write_dataset(tmp_path, hourly_load()))
    operator.sense("datasets")
    for stage in ("raw_series", "clean_series", "scaled_splits", "windows"):
        materialize(operator.project.dataset("load"), stage)
    monkeypatch.setattr(search, "search_result", lambda *_: 1 / 0)
    result = operator.definitions.resolve_implicit_global_asset_job_def().execute_in_process(
        instance=operator.instance,
        asset_selection=[dg.AssetKey(name) for name in ("search_result", "final_model", "test_metrics")],
        partition_key=dg.MultiPartitionKey({"dataset": "load", "optimizer": "woa"}),
        tags={"dagster/backfill": "abcdefgh"},
    )
    assert result.success
    assert operator.shown("search_result", "load|woa") == {"status": "failed", "error": "division by zero"}
    assert not operator.check("search_result", "search_succeeded").passed


def test_two_projects_merge_into_a_code_location_below_its_own_asset(tmp_path):
    @dg.asset
    def meter_export():
        write_dataset(tmp_path / "north", hourly_load())

    merged = dg.Definitions.merge(
        dg.Definitions(assets=[meter_export], executor=dg.multiprocess_executor),
        build_definitions(tmp_path / "north", "north", upstream=meter_export),
        build_definitions(tmp_path / "south", ["grid", "south"]),
    )
    dg.Definitions.validate_loadable(merged)
    graph = merged.resolve_asset_graph()
    assert graph.get(dg.AssetKey(["north", "raw_series"])).parent_keys == {meter_export.key}
    assert graph.has(dg.AssetKey(["grid", "south", "forecast"]))

    meter_export()
    instance = dg.DagsterInstance.ephemeral()
    instance.add_dynamic_partitions("north_forecast_datasets", ["load"])
    assert (
        merged.resolve_job_def("north_tune")
        .execute_in_process(instance=instance, partition_key="load")
        .success
    )
    assert instance.get_materialized_partitions(dg.AssetKey(["north", "forecast"])) == {"load"}
