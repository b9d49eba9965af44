"""CPU time and peak memory of reading, cleaning and windowing a CSV of 14 columns, all of them used.

python benchmarks/reading.py [ROWS]
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from forecast_pipeline.stages.order import materialize
from forecast_pipeline.storage.project import Project

COLUMNS = [f"c{number}" for number in range(13)]


def write(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    values = {name: random.normal(500, 100, rows).round(3) for name in COLUMNS}
    times = pd.date_range("2005", periods=rows, freq="10min", unit="s")
    pyarrow.csv.write_csv(pa.table({"timestamp": times, **values}), path)


def window(project: Project, rows: int) -> None:
    dataset = project.dataset("large", {"target": "c0", "past_covariates": COLUMNS[1:], "horizon": 24})
    start = time.process_time()
    for stage in ("raw_series", "clean_series", "scaled_splits", "windows"):
        materialize(dataset, stage)
    spent = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"{rows:,} rows ({dataset.source.stat().st_size / 1e6:.0f} MB): {spent:.1f} s, peak {peak:.0f} MB")


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.data.mkdir()
        # Each in a process of its own, so that the peak is neither the writer's nor the caller's.
        for job, subject in ((write, project.data / "large.csv"), (window, project)):
            process = multiprocessing.get_context("spawn").Process(target=job, args=(subject, rows))
            process.start()
            process.join()
            if process.exitcode:
                sys.exit(process.exitcode)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
