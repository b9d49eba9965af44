"""The Dagster UI and daemon for one project."""

import os
import signal
import socket
import subprocess
import sys

from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.defs.instance import dagster_home, open_instance
from forecast_pipeline.defs.recovery import fail_dead_runs
from forecast_pipeline.errors import UserError
from forecast_pipeline.stages.due import active_datasets
from forecast_pipeline.storage.project import Project

PROJECT_VARIABLE = "FORECAST_PIPELINE_PROJECT"
HOST = "127.0.0.1"  # the UI has no login


def serve(project: Project, port: int = 3000) -> int:
    """Runs until Ctrl-C, and returns the exit status."""
    _require_free(port)
    project.data.mkdir(parents=True, exist_ok=True)
    with open_instance(project) as instance:
        fail_dead_runs(project, instance)
        Graph(project).add_partitions(instance, active_datasets(project))
    home = dagster_home(project)
    environment = os.environ | {
        "DAGSTER_HOME": str(home),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        "PYTHONWARNINGS": os.environ.get("PYTHONWARNINGS", "ignore"),
        PROJECT_VARIABLE: str(project.root),
    }
    command = [sys.executable, "-m", "dagster", "dev", "--module-name", "forecast_pipeline.definitions"]
    command += ["--host", HOST, "--port", str(port), "--log-level", "warning"]
    # Dagster imports from its working folder and reads `.env` there, so that is not the user's.
    with subprocess.Popen(command, cwd=home, env=environment) as dagster:
        return _wait(dagster)


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} cannot be used: {error}. Choose another with --port.") from error


def _wait(dagster: subprocess.Popen[bytes]) -> int:
    """Passes on a request to stop, and stays until Dagster has shut its processes down."""
    stops = (signal.SIGINT, signal.SIGTERM)
    previous = [signal.signal(number, lambda *_: dagster.terminate()) for number in stops]
    try:
        return dagster.wait()
    finally:
        for number, handler in zip(stops, previous, strict=True):
            signal.signal(number, handler)
