import os
import subprocess
import sys

import dagster as dg
import pandas as pd
import pytest

from forecast_pipeline.defs import recovery
from forecast_pipeline.defs.graph import POOL
from forecast_pipeline.defs.recovery import running
from forecast_pipeline.stages.order import tune_here
from forecast_pipeline.storage.project import Project
from forecast_pipeline_tests.defs.operating import ROWS, Operator, forecast_of, ready, write_dataset


def partitions(operator):
    operator.sense("datasets")
    return sorted(operator.instance.get_dynamic_partitions("forecast_datasets"))


def test_a_dropped_file_appears_and_a_removed_one_retires_with_its_results(operator):
    data = operator.project.data
    ROWS.to_csv(data / "north|east.csv", index=False)
    (data / "broken.toml").write_text("horizon = ")
    assert partitions(operator) == ["broken", "load", "north_east"]

    (data / "load.csv").unlink()
    assert partitions(operator) == ["broken", "north_east"]
    assert len(forecast_of(operator)) == 6


def test_a_corrected_row_refreshes_once_and_a_touched_file_not_at_all(operator):
    write_dataset(operator.project.root, ROWS[:480])
    assert not operator.sense("new_rows")[1]

    before, corrected = forecast_of(operator), ROWS[:480].copy()
    corrected.loc[479, "load"] += 30
    write_dataset(operator.project.root, corrected)
    job, requests = operator.sense("new_rows")
    assert not operator.sense("new_rows")[1]
    assert [result.success for result in operator.launch(job, requests)] == [True]
    assert not forecast_of(operator)["forecast"].equals(before["forecast"])


def test_revised_weather_refreshes_the_forecast(tmp_path):
    rows = ROWS[:486].assign(temperature=lambda frame: (frame["load"] - 100) / 2)
    weather = pd.DataFrame({"issued_at": rows["time"][479], "time": rows["time"][480:], "temperature": 0.0})
    project = write_dataset(
        tmp_path, rows[:480], target="load", future_covariates=["temperature"], weather_file="weather.csv"
    )
    weather.to_csv(project.data / "weather.csv", index=False)
    tune_here(project.dataset("load"))
    operator = ready(project)
    assert not operator.sense("new_rows")[1]

    before = forecast_of(operator)["forecast"].mean()
    weather.assign(temperature=10.0).to_csv(project.data / "weather.csv", index=False)
    operator.launch(*operator.sense("new_rows"))
    assert forecast_of(operator)["forecast"].mean() > before + 5


def test_a_file_that_is_still_being_written_launches_nothing(operator):
    project = write_dataset(operator.project.root, ROWS[:500], settle_seconds=3600)
    os.utime(project.data / "load.csv", (0, 0))  # as `cp -p` leaves it
    assert not operator.sense("new_rows")[1]


def test_a_copy_that_stalled_leaves_the_last_forecast_standing(operator):
    before = forecast_of(operator)
    write_dataset(operator.project.root, ROWS[:300])
    for result in operator.launch(*operator.sense("new_rows")) + operator.launch(
        *operator.schedule("retrain_schedule")
    ):
        assert "half copied" in result.failure_data_for_node("clean_series").user_failure_data.description
    pd.testing.assert_frame_equal(forecast_of(operator), before)
    assert operator.project.dataset("load").versions.kept() == [1]


def test_a_broken_dataset_does_not_hold_up_another(operator):
    (operator.project.data / "broken.toml").write_text("horizn = 3")
    write_dataset(operator.project.root, ROWS[:500])
    assert partitions(operator) == ["broken", "load"]
    assert [request.partition_key for request in operator.sense("new_rows")[1]] == ["load"]


def test_mending_the_settings_tries_a_failed_refresh_again(operator):
    rows = ROWS[:520].copy()
    rows.loc[490:500, "load"] = -9999
    write_dataset(operator.project.root, rows)
    assert [result.success for result in operator.launch(*operator.sense("new_rows"))] == [False]
    assert not operator.sense("new_rows")[1]

    with (operator.project.data / "load.toml").open("a") as toml:
        toml.write("missing_values = [-9999]\n")
    assert [result.success for result in operator.launch(*operator.sense("new_rows"))] == [True]


def test_a_scheduled_search_keeps_the_task_of_the_deployed_model(operator):
    write_dataset(operator.project.root, ROWS, horizon=12)
    (result,) = operator.launch(*operator.schedule("search_schedule"))
    assert result.success
    assert operator.shown("windows")["horizon"] == len(forecast_of(operator)) == 6


def test_each_dataset_is_retrained_on_its_own_cron_and_zone(operator):
    project = write_dataset(
        operator.project.root, ROWS, retrain_cron="30 5 * * 1", schedule_timezone="Asia/Tokyo"
    )
    assert operator.schedule("retrain_schedule")[1], "until a reload, the default cron stands in"

    reloaded = ready(project)
    (own,) = [s for s in reloaded.repository.schedule_defs if s.cron_schedule == "30 5 * * 1"]
    assert own.execution_timezone == "Asia/Tokyo"
    assert reloaded.schedule(own.name)[1]
    assert not reloaded.schedule("retrain_schedule")[1]


def test_an_empty_cron_turns_a_schedule_off(operator):
    write_dataset(operator.project.root, ROWS, search_cron="")
    assert not operator.schedule("search_schedule")[1]
    assert operator.schedule("retrain_schedule")[1]


@pytest.mark.parametrize("mistake", [{"retrain_cron": "nightly"}, {"schedule_timezone": "Berlin"}])
def test_a_bad_cron_or_zone_loads_and_then_names_itself(tmp_path, mistake):
    result = ready(write_dataset(tmp_path, ROWS, **mistake)).run("refresh")
    assert repr(*mistake.values()) in result.failure_data_for_node("raw_series").user_failure_data.description


def test_rows_that_stop_arriving_fail_the_freshness_check_without_a_run(operator):
    write_dataset(operator.project.root, ROWS[:480], max_age_hours=2)
    operator.sense("stale_data")
    evaluation = operator.check("forecast", "data_is_fresh")
    assert (evaluation.passed, evaluation.partition) == (False, "load")


def test_a_run_whose_process_died_is_failed_and_a_live_one_is_not(operator):
    job = operator.repository.get_job("tune")
    dead, live = (
        operator.instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED) for _ in range(2)
    )
    crash = (
        "import os, sys; from forecast_pipeline.defs.recovery import running, Project\n"
        "with running(Project(sys.argv[1]), sys.argv[2]): os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", crash, operator.project.root, dead.run_id], check=False)
    with running(operator.project, live.run_id):
        operator.sense("training_queue")
    statuses = [operator.instance.get_run_by_id(run.run_id).status.value for run in (dead, live)]
    assert statuses == ["FAILURE", "STARTED"]


def test_a_training_run_that_died_before_its_first_step_is_failed_once_it_is_silent(operator, monkeypatch):
    instance = operator.instance
    run = instance.create_run_for_job(operator.repository.get_job("tune"), status=dg.DagsterRunStatus.STARTED)
    instance.report_engine_event("Started.", run)
    assert recovery.fail_dead_runs(operator.project, instance) == []
    monkeypatch.setattr(recovery, "SILENT_SECONDS", -1)
    assert recovery.fail_dead_runs(operator.project, instance) == [run.run_id]


def test_an_instance_without_pool_limits_gets_one_for_training(tmp_path):
    with dg.instance_for_test() as instance:
        Operator(Project(tmp_path), instance).sense("training_queue")
        assert instance.event_log_storage.get_concurrency_info(POOL).slot_count == 1
