"""CPU time of every stage, Python call and command, on a small input and on one ten times larger.

python benchmarks/width.py [stages] [python] [commands] [reading]

Training budgets are tiny, so that the table shows the work around the training. A ratio near 10 is
linear; one near 1 is a fixed cost, such as imports.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

os.environ.setdefault("OMP_NUM_THREADS", "1")  # idle threads spin, and would count as CPU time

import numpy as np
import pandas as pd

import forecast_pipeline as fp
from forecast_pipeline.stages import order
from forecast_pipeline.storage.project import Project

SETTINGS = {
    "horizon": 24,
    "lookback": 168,
    "trials": 2,
    "steps": 20,
    "finalists": 1,
    "confirm_seeds": 1,
    "workers": 1,
    "device": "cpu",
    "pretrained": False,
    "optimizers": ["random"],
}
INPUTS = {
    "1 × 2,000": (1, 2000),
    "1 × 20,000": (1, 20_000),
    "10 × 1,000": (10, 1000),
    "100 × 1,000": (100, 1000),
}
NEW_ROWS = 100
Timings = Iterator[tuple[str, float]]


def series(count: int, rows: int) -> pd.DataFrame:
    times = pd.date_range("2020", periods=rows, freq="h")
    wave = 100 + 20 * np.sin(2 * np.pi * np.arange(rows) / 24)
    noises = (
        pd.Series(np.random.default_rng(seed).normal(0, 9, rows)).ewm(2).mean() for seed in range(count)
    )
    return pd.concat(
        pd.DataFrame({"unique_id": f"s{i}", "ds": times, "y": wave + noise}) for i, noise in enumerate(noises)
    )


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = used()
    for _ in range(repeats):
        call()
    return (used() - start) / repeats


def stages(project: Project, shape: tuple[int, int]) -> Timings:
    dataset = project.dataset("load", SETTINGS)
    calls = {
        name: partial(order.materialize, dataset, name, "random" * (stage.phase == "search"))
        for name, stage in order.stages().items()
    }
    yield from ((name, seconds(call)) for name, call in calls.items())
    yield "all again, unchanged", sum(map(seconds, calls.values()))


def python(project: Project, shape: tuple[int, int]) -> Timings:
    frame, later, folder = series(*shape), series(shape[0], shape[1] + NEW_ROWS), project.root / "model"
    yield "inspect", seconds(lambda: fp.inspect(frame), 5)
    fitted = []
    yield "fit", seconds(lambda: fitted.append(fp.fit(frame, **SETTINGS)))
    yield "save", seconds(lambda: fitted[0].save(folder))
    yield "load", seconds(lambda: fp.load(folder), 3)
    model = fp.load(folder)
    yield "predict, first call", seconds(lambda: model.predict(frame))
    yield "predict", seconds(lambda: model.predict(frame), 20)
    yield "predict, recalibrated", seconds(lambda: model.predict(later, recalibrate=True))
    yield "update", seconds(lambda: model.update(later))
    yield "export_onnx", seconds(lambda: model.export_onnx(project.root / "model.onnx"))
    yield "run", seconds(lambda: fp.run(frame, project=project.root, name="frame", **SETTINGS))


def commands(project: Project, shape: tuple[int, int]) -> Timings:
    def command(line: str, *more: str) -> tuple[str, float]:
        arguments = [sys.executable, "-m", "forecast_pipeline", *line.split(",")[0].split(), *more]
        return line, seconds(
            lambda: subprocess.run(arguments, cwd=project.root, check=True, capture_output=True)
        )

    flags = [f"--set={key}={json.dumps(value)}" for key, value in SETTINGS.items()]
    yield command("--help")
    yield command("inspect data/load.csv")
    yield command("run load", *flags)
    yield command("run load, unchanged", *flags)
    series(shape[0], shape[1] + NEW_ROWS).to_csv(project.data / "load.csv", index=False)
    yield command("predict load")
    yield command("predict load data/load.csv")
    yield command("retrain load", "--promote", "--workers=1")
    for line in ("versions load", "rollback load", "release load", "export load model", "prune --keep 1"):
        yield command(line)


def measure(
    section: Callable[[Project, tuple[int, int]], Timings], shape: tuple[int, int]
) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.data.mkdir()
        series(*shape).to_csv(project.data / "load.csv", index=False)
        return dict(section(project, shape))


def main(chosen: list[str]) -> None:
    for section in (section for section in (stages, python, commands) if section.__name__ in chosen):
        if section is not commands:
            measure(section, (1, 1000))  # pays for the imports
        small, large, few, many = (measure(section, shape) for shape in INPUTS.values())
        first, second, third, fourth = INPUTS
        print(
            f"\n| {section.__name__}, CPU seconds | {first} | {second} | Ratio | {third} | {fourth} | Ratio |"
        )
        print("| --- " * 7 + "|")
        for name in small:
            pairs = ((small[name], large[name]), (few[name], many[name]))
            print(f"| {name} |", *(f"{a:.3g} | {b:.3g} | {b / a:.1f} |" for a, b in pairs), flush=True)
    if "reading" in chosen:
        print("\nA CSV of 14 columns, read, cleaned, split and windowed:", flush=True)
        for rows in (100_000, 1_000_000):
            subprocess.run([sys.executable, Path(__file__).with_name("reading.py"), str(rows)], check=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["stages", "python", "commands", "reading"])
