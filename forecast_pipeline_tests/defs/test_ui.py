"""The real stack: web server, daemon, code server and run processes."""

import contextlib
import re
import shutil
import signal
import socket
import subprocess
import sys

import dagster as dg
import psutil
import pytest

from forecast_pipeline.defs.instance import open_instance
from forecast_pipeline.defs.ui import serve
from forecast_pipeline.errors import UserError
from forecast_pipeline.storage.project import Project
from forecast_pipeline_tests.defs.operating import trials_of, write_dataset
from forecast_pipeline_tests.defs.stack import Stack, alive, eventually
from forecast_pipeline_tests.samples import hourly_load

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
ENDLESS = {"trials": 5000, "population": 8, "workers": 2, "optimizers": ["random"]}


@pytest.fixture
def stack(tmp_path):
    stack = Stack(write_dataset(tmp_path, hourly_load()))
    try:
        yield stack.start()
    finally:
        stack.kill()


def workers_of(stack):
    def is_worker(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return "popen_loky" in " ".join(process.cmdline())

    return [process for process in stack.processes() if is_worker(process)]


def journal(project):
    return {path: path.stat().st_mtime_ns for path in project.output.glob("load/trials/*.parquet")}


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
def test_a_partition_is_materialized_and_inspected_in_a_browser(stack):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright, open_instance(stack.project) as instance:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(base_url=stack.url)
        page.set_default_timeout(120_000)
        page.route(lambda url: not url.startswith(stack.url), lambda route: route.abort())

        # A file dropped into the folder while the UI runs.
        write_dataset(stack.project.root, hourly_load(333), "feeder")
        eventually(lambda: instance.has_dynamic_partition("forecast_datasets", "feeder"), "the file appears")

        page.goto('/asset-groups/key:"raw_series" or key:"clean_series"')
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_text("Select a partition or create one").click()
        page.get_by_text("feeder").first.click()
        page.get_by_text("Launch runs to materialize").click()
        page.get_by_role("button", name=re.compile("^Launch")).click()
        eventually(lambda: instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.SUCCESS])), "it ran")

        page.goto("/assets/clean_series?view=partitions&partition=feeder")
        expect(page.get_by_role("row").filter(has_text="observed")).to_contain_text("333")
        page.get_by_text("Show Markdown").click()
        expect(page.get_by_role("img", name="clean_series")).to_have_js_property("naturalWidth", 640)

    everything = stack.processes()
    stack.process.send_signal(signal.SIGINT)
    assert stack.process.wait(120) == 0
    eventually(lambda: not alive(everything), "Ctrl-C has ended every process")


@pytest.mark.slow
def test_cancelling_and_killing_lose_no_trial_and_leave_nothing_stuck(stack):
    project = stack.project
    with open_instance(project) as instance:

        def status(run_id):
            return instance.get_run_by_id(run_id).status.value

        def unfinished():
            return [run for run in instance.get_runs() if not run.is_finished]

        # Cancelled from the UI.
        cancelled = stack.launch("tune", "load", **ENDLESS)
        eventually(lambda: len(journal(project)) >= 3, "trials finish")
        workers, finished = workers_of(stack), journal(project)
        assert len(workers) == 2
        stack.terminate(cancelled)
        eventually(lambda: not unfinished(), "the run ends")
        assert status(cancelled) == "CANCELED"
        eventually(lambda: not alive(workers), "the workers end")
        assert finished.items() <= journal(project).items()

        # The next run continues. Another waits behind it in the queue when everything is killed.
        count = len(journal(project))
        killed, queued = stack.launch("tune", "load", **ENDLESS), stack.launch("tune", "load")
        eventually(lambda: len(journal(project)) >= count + 3, "the search continues")
        assert status(queued) == "QUEUED"
        everything, finished = stack.processes(), journal(project)
        stack.kill(spare=workers_of(stack))  # they must notice by themselves
        eventually(lambda: not alive(everything), "no process is left")
        assert status(killed) == "STARTED"

        stack.start()
        eventually(lambda: not unfinished(), "the queue empties")
        assert (status(killed), status(queued)) == ("FAILURE", "SUCCESS")
        assert finished.items() <= journal(project).items()


@pytest.mark.slow
def test_two_searches_at_once_and_an_open_shell_do_not_disturb_each_other(tmp_path):
    import duckdb

    project = write_dataset(tmp_path, hourly_load(), trials=8)
    write_dataset(tmp_path, hourly_load(seed=1), "other", trials=8)
    project.trials.publish()
    run = (
        "import sys; from forecast_pipeline.defs.local import run_tune, Project;"
        "sys.exit(run_tune(Project(sys.argv[1]), sys.argv[2:], {}, print)[sys.argv[2]])"
    )
    with duckdb.connect(project.trials.database) as shell:  # read-write: the strictest lock
        runs = [subprocess.Popen([sys.executable, "-c", run, tmp_path, name]) for name in ("load", "other")]
        assert [process.wait(300) for process in runs] == [0, 0]
        assert shell.sql("SELECT count(*) FROM trials").fetchall() == [(0,)]
    with duckdb.connect(project.trials.database, read_only=True) as shell:
        counts = shell.sql("SELECT dataset, count(*) FROM trials GROUP BY ALL ORDER BY ALL").fetchall()
    assert counts == [("load", 8), ("other", 8)]
    first, second = sorted((trials_of(project, name)["finished_at"] for name in ("load", "other")), key=min)
    assert first.max() < second.min(), "they take turns on the cores"


def test_a_port_in_use_gets_one_message(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="--port"):
        serve(Project(tmp_path), taken.getsockname()[1])
