"""Nothing stale stays green: rollbacks, terminated runs, broken settings and failed refreshes."""

import os
import shutil
import urllib.error
import urllib.request
from contextlib import closing

import dagster as dg
import pandas as pd
import pytest

from forecast_pipeline.defs import reports, rounds
from forecast_pipeline.defs.local import run_release, run_rollback
from forecast_pipeline.stages import deployment, forecast, search
from forecast_pipeline_tests.defs.operating import ROWS, forecast_of, ready, reason, write_dataset


def arrive(operator, rows):
    write_dataset(operator.project.root, ROWS[:rows])
    return operator.launch(*operator.sense("new_rows"))


def second_version(operator, rows=540):
    write_dataset(operator.project.root, ROWS[:rows])
    assert operator.run("retrain", promote=True).success
    return operator.project.versions("load")


def issued(operator):
    paths = sorted(
        (operator.project.output / "load" / "issued").iterdir(), key=lambda p: p.stat().st_mtime_ns
    )
    return [pd.read_parquet(path).iloc[0] for path in paths]


def test_a_rollback_forecasts_from_the_newest_rows_or_changes_nothing(operator):
    versions = second_version(operator)
    state, before = versions.state(), forecast_of(operator)
    (refused,) = arrive(operator, 500)
    assert "half copied" in reason(refused)
    assert operator.project.artifacts("load").current("clean_series").summary["rows"] == 540

    assert "half copied" in reason(operator.run("roll_back"))
    assert versions.state() == state
    pd.testing.assert_frame_equal(forecast_of(operator), before)

    write_dataset(operator.project.root, ROWS[:540])
    assert operator.run("roll_back").success
    served = forecast_of(operator).iloc[0]
    assert (served["cutoff"], served["model_version"]) == (str(ROWS["time"][539]), 1)


def test_a_rollback_whose_forecast_cannot_be_stored_is_undone(operator, monkeypatch):
    versions = second_version(operator)
    state = versions.state()
    monkeypatch.setattr(forecast, "_score_issued", lambda *_: 1 / 0)
    assert not operator.run("roll_back").success
    assert versions.state() == state
    assert operator.shown("deployed_model")["model_version"] == 2


def test_a_forecast_that_returns_to_service_is_scored_and_a_release_shows(operator):
    arrive(operator, 500)
    assert operator.run("tune", promote=True, seed=5).success
    run_rollback(operator.project, "load", None)
    assert [row["model_version"] for row in issued(operator)] == [1, 1, 2, 1]
    assert operator.shown("deployed_model")["pinned"]

    arrive(operator, 506)
    assert operator.shown("forecast")["live_rmse"] > 0
    scored = pd.read_parquet(operator.project.output / "load" / "scored_forecasts.parquet")
    assert (len(scored), set(scored["model_version"])) == (6, {1})

    run_release(operator.project, "load")
    assert not operator.shown("deployed_model")["pinned"]


def test_a_forecast_that_is_made_again_is_issued_once(operator):
    before = forecast_of(operator)
    assert operator.run("refresh", drift_steps=7).success
    assert not operator.shown("forecast")["cache_hit"]
    pd.testing.assert_frame_equal(forecast_of(operator), before)
    assert len(issued(operator)) == 1


@pytest.mark.parametrize(
    ("job", "module", "function"), [("search", search, "build_space"), ("deliver", deployment, "fit_model")]
)
def test_terminating_any_run_of_a_tune_cancels_the_tune(operator, monkeypatch, job, module, function):
    instance, real, versions = operator.instance, getattr(module, function), operator.project.versions("load")
    state = versions.roll_back(1)

    def terminated_here(*arguments):
        (run,) = instance.get_runs(dg.RunsFilter(job_name=job))
        instance.report_run_canceling(run)  # all that the UI can do to it
        return real(*arguments)

    monkeypatch.setattr(module, function, terminated_here)
    operator.run("tune", promote=True)
    statuses = {run.job_name: run.status.value for run in instance.get_runs()}
    assert (statuses["tune"], statuses[job]) == ("CANCELED", "CANCELED")
    assert versions.state() == state


def test_a_tune_ends_with_its_verdict_and_links_and_its_runs_can_be_launched_again(operator):
    result = operator.run("tune", promote=True, levels=[50, 80])
    said = [e.user_message for e in operator.instance.all_logs(result.run_id) if not e.is_dagster_event]
    assert said[-1].startswith(operator.shown("comparison_report")["verdict"])
    (output,) = (e.step_output_data.metadata for e in result.all_events if e.is_successful_output)
    for what in ("prepare", "search gwo", "deliver"):
        run = operator.instance.get_run_by_id(output[f"run: {what}"].value)
        assert run.remote_job_origin.location_name == "forecast_pipeline.definitions"
        assert run.run_config["resources"]["settings"]["config"] == {"levels": [50, 80], "promote": True}
        dg.validate_run_config(operator.repository.get_job(run.job_name), run.run_config)

    def status(url, **headers):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(urllib.request.Request(url, headers=headers)) as reply:
                return reply.status
        except urllib.error.HTTPError as error:
            with closing(error):
                return error.code

    with reports.serve_reports(operator.project) as server:
        try:
            url, base = output["open_report"].value, os.environ.pop(reports.URL_VARIABLE)
            assert status(url) == status(f"{base}/index.html") == 200
            hidden = (
                "load/",
                "load/models/deployed.json",
                "../data/load.csv",
                "load/%2e%2e/../data/load.csv",
            )
            assert {status(url, Host="example.org"), *(status(f"{base}/{path}") for path in hidden)} == {404}
        finally:
            server.shutdown()


def test_a_misspelt_key_fails_a_run_and_mending_it_turns_green_without_new_rows(operator):
    write_dataset(operator.project.root, ROWS[:480], horizn=3)
    (failed,) = operator.launch(*operator.sense("new_rows"))
    assert "'horizn'" in reason(failed)
    assert not operator.sense("new_rows")[1]
    assert [result.success for result in arrive(operator, 480)] == [True]
    assert not operator.sense("new_rows")[1]


def test_a_failed_refresh_is_tried_again_after_an_hour(operator, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(forecast, "issue", lambda *_: 1 / 0)
        assert [result.success for result in arrive(operator, 500)] == [False]
    assert not operator.sense("new_rows")[1]
    os.utime(operator.project.output / "load" / ".failed", (0, 0))
    job, requests = operator.sense("new_rows")
    assert not operator.sense("new_rows")[1]
    assert [result.success for result in operator.launch(job, requests)] == [True]


def test_refresh_and_retrain_keep_a_target_that_was_given_in_the_launchpad(tmp_path):
    rows = ROWS.assign(other=ROWS["load"] * 10)
    operator = ready(write_dataset(tmp_path, rows[:480]))
    assert "Launch `tune`" in reason(operator.run("refresh", target="other"))
    assert operator.run("tune", target="other").success
    write_dataset(tmp_path, rows[:500])
    assert operator.run("retrain").success
    assert operator.run("refresh").success
    assert operator.shown("raw_series")["target"] == "other"


def test_among_many_datasets_a_tick_looks_at_few_and_misses_none(deployed, monkeypatch):
    monkeypatch.setattr(rounds, "NEWEST", 1)
    monkeypatch.setattr(rounds, "IN_TURN", 2)
    names = {f"copy{number}" for number in range(6)}
    for name in sorted(names):
        shutil.copytree(deployed.output / "load", deployed.output / name)
        write_dataset(deployed.root, ROWS[:500], name)
    operator = ready(deployed)
    ticks = [[request.partition_key for request in operator.sense("new_rows")[1]] for _ in range(4)]
    assert "copy5" in ticks[0]
    assert max(map(len, ticks)) <= 3
    assert sorted(name for tick in ticks for name in tick) == sorted(names)
    assert len(operator.cursors["new_rows"]) < 30
