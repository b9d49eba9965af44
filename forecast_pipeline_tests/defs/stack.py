"""The UI and its daemon, started as a user starts them, and asked through GraphQL."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import time
import urllib.request

import psutil

LOCATION = {"repositoryLocationName": "forecast_pipeline.definitions", "repositoryName": "__repository__"}
SERVE = (
    "import sys; from forecast_pipeline.defs.ui import serve;"
    "from forecast_pipeline.storage.project import Project;"
    "sys.exit(serve(Project(sys.argv[1]), int(sys.argv[2])))"
)


def eventually(condition, what, seconds=240):
    """The condition's first true value. The limit only ends a test that would hang."""
    until = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < until, f"Gave up waiting until {what}."
        time.sleep(0.3)
    return value


def alive(processes):
    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if is_alive(process)]


class Stack:
    def __init__(self, project):
        self.project, self.process = project, None

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        environment = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"}
        with (self.project.root / "ui.log").open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-c", SERVE, str(self.project.root), str(self.port)],
                cwd=self.project.root,
                env=environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        eventually(self._answers, "the UI answers")
        return self

    def processes(self):
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def kill(self, spare=()):
        if self.process and self.process.poll() is None:
            for process in self.processes():
                with contextlib.suppress(psutil.NoSuchProcess):
                    if process not in spare:
                        process.kill()
            self.process.wait()

    def ask(self, query, **variables):
        request = urllib.request.Request(
            f"{self.url}/graphql",
            json.dumps({"query": query, "variables": variables}).encode(),
            {"Content-Type": "application/json"},
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as reply:
            answer = json.load(reply)
        assert "errors" not in answer, answer
        return next(iter(answer["data"].values()))

    def launch(self, job, dataset, **settings):
        """As the Launchpad does."""
        params = {
            "selector": LOCATION | {"jobName": job},
            "runConfigData": {"resources": {"settings": {"config": settings}}},
            "executionMetadata": {"tags": [{"key": "dagster/partition", "value": dataset}]},
        }
        query = """mutation($p: ExecutionParams!) {
            launchRun(executionParams: $p) { __typename ... on LaunchRunSuccess { run { runId } } }
        }"""
        answer = self.ask(query, p=params)
        assert "run" in answer, answer
        return answer["run"]["runId"]

    def terminate(self, run_id):
        return self.ask("mutation($id: String!) { terminateRun(runId: $id) { __typename } }", id=run_id)

    def _answers(self):
        assert self.process.poll() is None, (self.project.root / "ui.log").read_text()
        with contextlib.suppress(OSError):
            return self.ask("{ repositoriesOrError { ... on RepositoryConnection { nodes { name } } } }")[
                "nodes"
            ]
