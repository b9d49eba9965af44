"""One timed run of the product or of a peer, scored at the same origins."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psutil
from peers import scored_origins
from tasks import Task

import forecast_pipeline as fp
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.series.calendar import calendar_seasons

PEER_RESULTS = Path(__file__).parents[1] / "output/benchmarks/peers"


@dataclass(frozen=True)
class ProductRun:
    seconds: float  # from the start of the command to its end
    megabytes: float  # the peak of all its processes together
    rmse: dict[str, float]  # by model, at the peers' origins
    network: str  # the tuned network's name among them
    coverage: float  # of the 80% interval, at every origin that was forecast
    trial_seconds: float  # the mean of the trials that were not pruned
    predict_ms: float  # the median for the loaded model, from a DataFrame of all rows
    search_seconds: float  # from the first trial's end to the last's


@dataclass(frozen=True)
class PeerRun:
    rmse: float
    cpu_seconds: float


def run_product(task: Task, *flags: str) -> ProductRun:
    with tempfile.TemporaryDirectory() as project:
        command = [
            sys.executable,
            "-m",
            "forecast_pipeline",
            "run",
            str(task.file.resolve()),
            "--name",
            "task",
        ]
        command += [
            "--project",
            project,
            "--target",
            task.target,
            "--horizon",
            str(task.horizon),
            *_only_shared_origins(task),
            *flags,
        ]
        seconds, megabytes = _watch(command)
        predictions = pd.read_parquet(Path(project, "output/task/test_predictions.parquet"))
        rows = pd.read_csv(task.file, parse_dates=[0])
        model = fp.load(Path(project, "output/task/models/v1"))
        predict_ms = 1000 * float(np.median(timeit.repeat(lambda: model.predict(rows), number=1, repeat=21)))
        with duckdb.connect(Path(project, "output/trials.duckdb"), read_only=True) as database:
            network, trial_seconds, search_seconds = database.sql(
                "SELECT any_value(optimizer), avg(seconds) FILTER (status = 'finished'), "
                "epoch(max(finished_at) - min(finished_at)) FROM trials"
            ).fetchall()[0]
    coverage = predictions["y"].between(predictions["champion-lo-80"], predictions["champion-hi-80"]).mean()
    times = rows.iloc[:, 0]
    shared = predictions[predictions["cutoff"].isin(times.iloc[scored_origins(len(times), task.horizon) - 1])]
    errors = shared.iloc[:, 4:].sub(shared["y"], axis=0)
    rmse = np.sqrt((errors**2).mean()).to_dict()
    return ProductRun(seconds, megabytes, rmse, network, coverage, trial_seconds, predict_ms, search_seconds)


def _watch(command: list[str]) -> tuple[float, float]:
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    while True:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_full_info().pss for member in family))
        with contextlib.suppress(subprocess.TimeoutExpired):
            errors = process.communicate(timeout=2)[1]
            if process.returncode:
                raise SystemExit(errors)
            return time.perf_counter() - started, peak / 1e6


def _only_shared_origins(task: Task) -> list[str]:
    """Flags that spare the product the test origins at which no peer is scored."""
    rows = len(pd.read_csv(task.file))
    offset = scored_origins(rows, task.horizon)[0] - int(0.85 * rows + 1e-6)
    return ["--set", "test_stride=11", "--set", f"test_offset={offset}"]


def run_peer(task: Task, peer: str, python: str) -> PeerRun:
    """Peers take minutes and do not change with the product, so their results are kept."""
    kept = PEER_RESULTS / f"{task.name}-{fingerprint(task.file, task.target)}" / f"{peer}.json"
    if not kept.exists():
        script = str(Path(__file__).with_name("peers.py"))
        command = [python, script, peer, str(task.file), task.target, str(task.horizon), str(_lookback(task))]
        printed = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, text=True)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_text(printed.splitlines()[-1])
    return PeerRun(**json.loads(kept.read_text()))


def _lookback(task: Task) -> int:
    """A week; 48 steps where they are 10 minutes or less and the horizon is short."""
    times = pd.to_datetime(pd.read_csv(task.file, nrows=3).iloc[:, 0])
    season, week = calendar_seasons(pd.infer_freq(times))
    return 48 if season >= 144 and task.horizon <= 12 else week or 4 * max(season, task.horizon)
