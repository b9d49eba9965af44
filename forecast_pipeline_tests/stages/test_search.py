"""Searches that are interrupted, limited or repeated."""

import errno
import os
import signal
import subprocess
import sys
import time

import duckdb
import psutil
import pytest

from forecast_pipeline.stages.order import materialize
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage import records
from forecast_pipeline_tests.samples import QUICK, hourly_load, make_dataset

TEN = {"trials": 10, "steps": 40}
SCRIPT = """
import os, signal, sys, time
from forecast_pipeline.stages.run import Run
from forecast_pipeline.stages.order import materialize
from forecast_pipeline.storage.project import Project

def report(progress):
    if progress.done == 5:
        print(flush=True)
        time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
materialize(Project(sys.argv[1]).dataset("load", {settings}), "search_result", "gwo", Run(report))
"""


def prepared(root, **settings):
    dataset = make_dataset(root, hourly_load(), **(TEN | settings))
    for stage in ("raw_series", "clean_series", "scaled_splits", "windows"):
        materialize(dataset, stage)
    return dataset


def search_result(dataset, *arguments):
    return materialize(dataset, "search_result", *arguments)


def trials(dataset):
    with duckdb.connect(dataset.project.trials.database, read_only=True) as database:
        return database.sql("SELECT search_id, number, params, score, status, epochs FROM trials").fetchall()


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    dataset = prepared(tmp_path_factory.mktemp("unbroken"))
    return search_result(dataset, "gwo").summary["params"], trials(dataset)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
def test_a_search_stopped_on_two_workers_resumes_on_one_and_leaves_no_process(tmp_path, unbroken, stop):
    dataset = prepared(tmp_path)
    script = SCRIPT.format(settings=QUICK | TEN | {"workers": 2})
    with psutil.Popen([sys.executable, "-c", script, tmp_path], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        children = process.children(recursive=True)
        os.kill(process.pid, stop)
    alive = psutil.wait_procs(children, timeout=20, callback=None)[1]
    assert len(children) >= 2 and not [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]

    summary = search_result(dataset, "gwo").summary
    assert (summary["params"], trials(dataset)) == unbroken
    assert summary["cache_hits"] >= 5


def test_a_full_disk_stops_the_search_and_loses_no_finished_trial(tmp_path, unbroken, monkeypatch):
    dataset, write, done = prepared(tmp_path), records.write_arrays, []

    def half_written(path, *arguments):
        write(path, *arguments)
        if max(done, default=0) >= 4:
            os.truncate(path, 10)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(records, "write_arrays", half_written)
        search_result(dataset, "gwo", Run(lambda progress: done.append(progress.done)))
    summary = search_result(dataset, "gwo").summary
    assert (summary["params"], trials(dataset)) == unbroken and summary["cache_hits"] >= 4


def test_a_search_cut_by_the_time_limit_is_partial_and_the_next_run_continues_it(
    tmp_path, unbroken, monkeypatch
):
    dataset, now, skipped = prepared(tmp_path), time.time, [0]

    def pass_time(progress):
        skipped[0] = 700 if progress.done >= 3 or skipped[0] else 0

    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() + skipped[0] * 10)
        cut = search_result(dataset, "gwo", Run(pass_time, now() + 6000)).summary
    assert cut["status"] == "partial" and 3 <= cut["trials"] < 10
    assert (search_result(dataset, "gwo").summary["params"], trials(dataset)) == unbroken


def test_only_settings_that_change_a_result_start_a_new_search(tmp_path):
    first = search_result(prepared(tmp_path, trials=2), "gwo")
    same = search_result(prepared(tmp_path, trials=2, workers=2, time_limit=900.0, levels=[95]), "gwo")
    other = search_result(prepared(tmp_path, trials=2, seed=1), "gwo")
    assert (same.cached, same.fingerprint) == (True, first.fingerprint) and not other.cached
