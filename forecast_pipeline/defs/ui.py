"""The Dagster UI and daemon for one project."""

import contextlib
import os
import runpy
import signal
import socket
import sys
import warnings

from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.defs.instance import dagster_home, open_instance
from forecast_pipeline.defs.internals import LOCATION
from forecast_pipeline.defs.recovery import fail_dead_runs
from forecast_pipeline.defs.reports import HOST, serve_reports
from forecast_pipeline.errors import UserError
from forecast_pipeline.stages.due import active_datasets
from forecast_pipeline.storage.project import Project

PROJECT_VARIABLE = "FORECAST_PIPELINE_PROJECT"


def serve(project: Project, port: int = 3000) -> int:
    """Turns this process into `dagster dev` until Ctrl-C, and returns the exit status."""
    _require_free(port)
    project.data.mkdir(parents=True, exist_ok=True)
    with open_instance(project) as instance:
        fail_dead_runs(project, instance)
        Graph(project).add_partitions(instance, active_datasets(project))
    home = dagster_home(project)
    serve_reports(project)
    os.environ.update(
        {"DAGSTER_HOME": str(home), "DAGSTER_DISABLE_TELEMETRY": "1", PROJECT_VARIABLE: str(project.root)}
    )
    os.environ.setdefault("PYTHONWARNINGS", "ignore")
    warnings.simplefilter("ignore")
    # A job started in the background ignores SIGINT, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv = ["dagster", "dev", "--module-name", LOCATION]
    sys.argv += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    # Dagster imports from its working folder and reads `.env` there, so that is not the user's.
    with contextlib.chdir(home):
        try:
            runpy.run_module("dagster", run_name="__main__")
        except SystemExit as stop:
            return int(stop.code or 0)
    return 0


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} cannot be used: {error}. Choose another with --port.") from error
