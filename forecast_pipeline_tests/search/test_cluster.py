import dataclasses
import os
import signal
import sys
import time

import pandas as pd
import pytest

import forecast_pipeline as fp
from forecast_pipeline.errors import UserError
from forecast_pipeline.search.workers import ClusterWorkers, cluster
from forecast_pipeline.stages.order import tune_here
from forecast_pipeline_tests.defs.operating import trials_of, write_dataset
from forecast_pipeline_tests.samples import hourly_load
from forecast_pipeline_tests.search.test_workers import JOBS
from forecast_pipeline_tests.training_data import training_data, wave


@pytest.fixture
def start():
    distributed = pytest.importorskip("distributed")
    place = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None}
    started = []

    def start(workers):
        own = distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **place)
        started.extend([own, cluster._connect(own.scheduler_address).client])
        return own

    yield start
    for each in reversed(started):
        each.close()
    cluster._connect.cache_clear()


@pytest.mark.slow
def test_a_run_on_a_cluster_equals_a_local_one_even_if_a_worker_is_killed(start, tmp_path, monkeypatch):
    own, sent = start(2), []
    victims = [next(iter(own.workers.values())).pid]
    monkeypatch.delenv("DAGSTER_HOME", raising=False)
    connection = cluster._connect(own.scheduler_address)
    hold = connection.hold
    monkeypatch.setattr(connection, "hold", lambda data: sent.append((data.key, hold(data))) or sent[-1][1])

    def kill_one(progress):
        if victims and "gwo" in progress.label and progress.done:
            os.kill(victims.pop(), signal.SIGKILL)

    def results(project):
        scores = trials_of(project).sort_values("number")["score"].tolist()
        return scores, pd.read_csv(project.output / "load/forecast.csv")["forecast"].tolist()

    far, near = (write_dataset(tmp_path / name, hourly_load(300), trials=6) for name in ("far", "near"))
    fp.run("load", project=far.root, scheduler=own.scheduler_address, progress=kill_one)
    tune_here(near.dataset("load"))
    assert results(far) == results(near)
    assert not victims
    assert len(set(sent)) == len(dict(sent)) < len(sent), "each set of data is sent once"


@pytest.mark.parametrize("limit", ["the wait", "the run's"])
def test_a_cluster_without_workers_is_not_waited_for_beyond_a_limit(start, monkeypatch, limit):
    monkeypatch.setattr(cluster, "LOOK_EVERY", 0.01)
    if limit == "the wait":
        monkeypatch.setattr(cluster, "LONGEST_WAIT", 0.0)
    job = JOBS[0] if limit == "the wait" else dataclasses.replace(JOBS[0], deadline=time.time())
    with pytest.raises(UserError, match="has no workers"):
        list(ClusterWorkers(start(0).scheduler_address, "cpu", False).run(training_data(wave()), [job]))


def test_a_scheduler_that_goes_away_gets_one_message(start, monkeypatch):
    workers = ClusterWorkers((own := start(0)).scheduler_address, "cpu", False)
    finished = workers._finished
    monkeypatch.setattr(workers, "_finished", lambda *given: own.close() or finished(*given))
    with pytest.raises(UserError, match="No Dask scheduler answers"):
        list(workers.run(training_data(wave()), JOBS))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(UserError, match=r"pip install \"\.\[dask\]\""):
        ClusterWorkers("tcp://127.0.0.1:1", "cpu", cuda_graphs=False)
