"""CPU time and peak memory of reading and cleaning a CSV of 14 columns, all of them used.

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

from forecast_pipeline.series.clean import clean
from forecast_pipeline.series.reading import read
from forecast_pipeline.series.settings import ReadSettings

COLUMNS = [f"c{number}" for number in range(13)]


def write(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    values = {name: random.normal(500, 100, rows).round(3) for name in COLUMNS}
    times = pd.date_range("2005", periods=rows, freq="10min", unit="s")
    pyarrow.csv.write_csv(pa.table({"timestamp": times, **values}), path)


def seconds(source: Path | pd.DataFrame, settings: ReadSettings, repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        clean(read(source, settings), settings)
    return (time.process_time() - start) / repeats


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "large.csv"
        # Written by another process, so that the peak below is the reader's alone.
        writer = multiprocessing.get_context("spawn").Process(target=write, args=(path, rows))
        writer.start()
        writer.join()
        spent = seconds(path, ReadSettings(target=COLUMNS[0], past_covariates=tuple(COLUMNS[1:])))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"CSV, {rows:,} rows, {path.stat().st_size / 1e6:.0f} MB: {spent:.1f} s, peak {peak:.0f} MB")

    frame = pd.DataFrame({"time": pd.date_range("2020", periods=17_520, freq="h"), "load": range(17_520)})
    print(f"DataFrame, {len(frame):,} rows: {1000 * seconds(frame, ReadSettings(), 200):.1f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
