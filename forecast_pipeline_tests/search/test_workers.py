import multiprocessing
import os
import signal
import subprocess
import sys

import loky
import pytest

from forecast_pipeline.models.outcomes import Job
from forecast_pipeline.models.recipe import Recipe
from forecast_pipeline.search.workers import ProcessWorkers, ThreadWorkers
from forecast_pipeline_tests.training_data import training_data, wave

JOBS = [Job(Recipe(lookback=24, steps=40, hidden=16), seed) for seed in range(6)]


@pytest.fixture(scope="module")
def data():
    return training_data(wave())


@pytest.fixture(scope="module")
def local(data):
    return curves(ThreadWorkers(), data)


def curves(workers, data, after_first=lambda: None):
    found = {}
    for position, outcome in workers.run(data, JOBS):
        if not found:
            after_first()
        found[position] = outcome.curve.scores
    return found


@pytest.mark.slow
def test_processes_give_the_local_results_even_if_one_is_killed(data, local):
    workers = ProcessWorkers(2)
    try:
        assert curves(workers, data) == local
        victim = workers._pool().submit(os.getpid).result()
        assert curves(workers, data, lambda: os.kill(victim, signal.SIGKILL)) == local
    finally:
        loky.get_reusable_executor(reuse=True).shutdown(kill_workers=True)


def leave_a_worker_idle():
    ProcessWorkers(1)._pool().submit(int).result()


def test_a_child_process_ends_without_waiting_for_its_idle_workers():
    child = multiprocessing.get_context("spawn").Process(target=leave_a_worker_idle)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_a_worker_ends_with_a_killed_parent_even_if_getppid_never_changes_as_on_windows():
    start = "import os, sys, time; from forecast_pipeline.search.workers import processes as p; "
    living = "print(p._sign_of_life(os.getpid()).lock_file, flush=True); input()"
    working = "os.getppid = lambda: 7; p._prepare(sys.argv[1]); print('ready', flush=True); time.sleep(100)"
    parent = subprocess.Popen(
        [sys.executable, "-c", start + living], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    command = [sys.executable, "-c", start + working, parent.stdout.readline().decode().strip()]
    with parent, subprocess.Popen(command, stdout=subprocess.PIPE) as worker:
        assert worker.stdout.readline() == b"ready\n" and worker.poll() is None
        parent.kill()
        assert worker.wait(60) == 1
