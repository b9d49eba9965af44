"""What the command line calls."""

import signal
import time

import dagster as dg
import pandas as pd
import pytest

from forecast_pipeline.defs.instance import open_instance
from forecast_pipeline.defs.local import run_refresh, run_retrain, run_tune
from forecast_pipeline.errors import UserError
from forecast_pipeline.stages import data, search
from forecast_pipeline.stages.order import materialize
from forecast_pipeline_tests.defs.operating import Operator, trials_of, write_dataset
from forecast_pipeline_tests.samples import hourly_load


def ignore(progress):
    pass


def statuses(project):
    with open_instance(project) as instance:
        return [(run.job_name, run.status.value) for run in reversed(instance.get_runs())]


@pytest.fixture
def project(tmp_path):
    return write_dataset(tmp_path, hourly_load())


def test_a_run_is_silent_shows_in_the_history_and_repeats_no_work(project, capfd):
    assert run_tune(project, ["load"], {}, ignore) == {"load": None}
    assert capfd.readouterr() == ("", "")
    assert statuses(project) == [("prepare", "SUCCESS"), ("search", "SUCCESS"), ("deliver", "SUCCESS")]

    stored = {
        path: path.stat().st_mtime_ns
        for path in project.output.glob("load/artifacts/**/" + "?" * 16 + ".png")
    }
    reports = []
    assert run_tune(project, ["load"], {}, reports.append) == {"load": None}
    assert not reports
    assert len(stored) == 4
    assert all(path.stat().st_mtime_ns == before for path, before in stored.items())
    with open_instance(project) as instance:
        operator = Operator(project, instance)
        tuned = (a for a in operator.repository.asset_graph.asset_nodes if a.key != dg.AssetKey("backtest"))
        for asset in tuned:
            partition = "load|gwo" if asset.group_name == "search" else "load"
            assert operator.shown(asset.key.to_user_string(), partition)["cache_hit"], asset.key


def test_a_broken_dataset_and_a_failed_optimizer_stop_nothing_else(project, monkeypatch, capfd):
    write_dataset(project.root, hourly_load(), "broken", target="lod")
    failure, real = RuntimeError("no whales today"), search.search_result

    def searching(step):
        if step.variant == "woa":
            raise failure
        return real(step)

    monkeypatch.setattr(search, "search_result", searching)
    errors = run_tune(project, ["missing", "broken", "load"], {"optimizers": ["woa", "gwo"]}, ignore)
    assert [type(errors[name]) for name in ("missing", "broken")] == [UserError, UserError]
    assert errors["load"] is failure
    assert "gwo" in set(pd.read_csv(project.output / "load" / "metrics.csv")["model"])
    assert capfd.readouterr() == ("", "")


def test_nothing_is_deployed_if_every_search_raises(project):
    write_dataset(project.root, hourly_load().assign(load=lambda frame: frame["load"].round() % 3))
    assert "mape" in str(run_tune(project, ["load"], {"fitness": "mape"}, ignore)["load"])
    assert not project.dataset("load").versions.kept()


def test_a_tune_keeps_its_target_if_another_run_reads_another_target_in_its_midst(tmp_path, monkeypatch):
    project = write_dataset(
        tmp_path, hourly_load().assign(price=lambda frame: frame["load"] / 7), target="load"
    )
    clean = data.clean_series

    def after_a_refresh(step):
        materialize(project.dataset("load"), "raw_series")
        return clean(step)

    monkeypatch.setattr(data, "clean_series", after_a_refresh)
    assert run_tune(project, ["load"], {"target": "price"}, ignore) == {"load": None}
    assert pd.read_csv(project.output / "load" / "forecast.csv")["forecast"].between(10, 19).all()


def test_ctrl_c_cancels_the_run_and_keeps_its_trials(project):
    def press_ctrl_c(progress):
        if progress.done == 2:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        run_tune(project, ["load"], {}, press_ctrl_c)
    assert statuses(project) == [("prepare", "SUCCESS"), ("search", "CANCELED")]
    assert len(trials_of(project)) == 2


def test_terminating_a_command_line_run_in_the_ui_stops_it(project):
    def terminate(progress):
        if progress.done == 1:
            with open_instance(project) as instance:
                instance.run_launcher.terminate(instance.get_runs(limit=1)[0].run_id)

    with pytest.raises(KeyboardInterrupt):
        run_tune(project, ["load"], {}, terminate)
    assert statuses(project)[-1] == ("search", "CANCELED")


def test_a_time_limit_is_shared_by_all_datasets_and_optimizers(project, monkeypatch):
    write_dataset(project.root, hourly_load(), "other")
    started, deadlines = time.time() - 4000, []

    def searching(step):
        deadlines.append(step.run.deadline - started)
        raise UserError("enough")

    monkeypatch.setattr(search, "search_result", searching)
    run_tune(
        project,
        ["load", "other"],
        {"time_limit": 12_000, "optimizers": ["gwo", "woa"]},
        ignore,
        started=started,
    )
    # Each takes an equal part of what is left, and these leave all of theirs to the next.
    assert deadlines == pytest.approx([6000, 8000, 8000, 12_000], abs=500)
    assert deadlines[-1] < 12_000


def test_refresh_and_retrain_raise_the_error_itself_and_run_no_trial(project):
    with pytest.raises(UserError, match="no deployed model"):
        run_refresh(project, "load", {})
    run_tune(project, ["load"], {}, ignore)
    write_dataset(project.root, hourly_load(490))
    run_refresh(project, "load", {})
    run_retrain(project, "load", {}, promote=True)
    assert set(pd.read_csv(project.output / "load" / "forecast.csv")["model_version"]) == {2}
    assert len(trials_of(project)) == 3
    with pytest.raises(UserError, match="lod"):
        run_refresh(project, "load", {"target": "lod"})


def test_dagster_home_is_used_and_left_as_it_is(project, tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    run_tune(project, ["load"], {"target": "lod"}, ignore)
    with dg.DagsterInstance.from_config(str(home)) as instance:
        assert instance.get_runs_count() == 1
    assert not (home / "dagster.yaml").exists()
    assert not (project.output / ".dagster").exists()
