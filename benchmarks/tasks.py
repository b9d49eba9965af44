"""The forecasting tasks in a folder of series, as the benchmarks take them."""

from dataclasses import dataclass
from pathlib import Path

import forecast_pipeline as fp
from forecast_pipeline.settings import read_toml


@dataclass(frozen=True)
class Task:
    file: Path
    target: str
    horizon: int

    @property
    def name(self) -> str:
        return f"{self.file.stem}-h{self.horizon}"


def find_tasks(folder: Path, given: list[str]) -> list[Task]:
    """Those given as `FILE:TARGET:HORIZON`, or else one for each CSV, as its TOML or its columns say."""
    if given:
        return [
            Task(folder / file, target, int(h)) for file, target, h in (text.split(":") for text in given)
        ]
    tasks = []
    for file in sorted(folder.glob("*.csv")):
        settings = read_toml(toml) if (toml := file.with_suffix(".toml")).exists() else {}
        target = settings.get("target") or fp.inspect(file)["target"]
        tasks.append(Task(file, target, settings.get("horizon", 24)))
    return tasks


def print_table(header: list[str], rows: list[list[object]]) -> None:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
        return "" if value is None else str(value)

    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(cell, row))} |")
    print()
