"""Every trial, journalled as a Parquet file as it finishes, and published as `trials.duckdb`.

The database is rebuilt from the journal and swapped in, so a shell that has it open never blocks a search.
"""

import datetime
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from forecast_pipeline.search.loop import Trial
from forecast_pipeline.storage import files

FORMAT_VERSION = 1
SCHEMA = pa.schema(
    {
        "dataset": pa.string(),
        "optimizer": pa.string(),
        "search_id": pa.string(),
        "number": pa.int32(),
        "params": pa.string(),
        "score": pa.float64(),
        "status": pa.string(),
        "epochs": pa.float64(),
        "seconds": pa.float64(),
        "seed": pa.int64(),
        "generation": pa.int32(),
        "full_length": pa.bool_(),
        "cached": pa.bool_(),
        "point": pa.list_(pa.float64()),
        "curve": pa.list_(pa.float64()),
        "finished_at": pa.timestamp("us"),
        "format_version": pa.int32(),
    }
)
# A crash while a search's files are merged can leave a trial in two of them.
PUBLISH = """
    CREATE TABLE trials AS SELECT * REPLACE (params::JSON AS params) FROM journal
    QUALIFY row_number() OVER (PARTITION BY dataset, search_id, number ORDER BY finished_at) = 1
    ORDER BY dataset, optimizer, search_id, number
"""


@dataclass(frozen=True)
class TrialStore:
    output: Path

    @property
    def database(self) -> Path:
        return self.output / "trials.duckdb"

    def record(self, dataset: str, optimizer: str, search_id: str, seed: int, trial: Trial) -> None:
        """A trial that is replayed on resuming keeps its first record."""
        folder = self.output / dataset / "trials"
        path = folder / f"{search_id}-{trial.number}.parquet"
        if path.exists() or (folder / f"{search_id}.parquet").exists():
            return
        row = {
            "dataset": dataset,
            "optimizer": optimizer,
            "search_id": search_id,
            "number": trial.number,
            "params": json.dumps(trial.params),
            "score": trial.score if math.isfinite(trial.score) else None,
            "status": trial.status,
            "epochs": trial.curve.epochs[-1],
            "seconds": trial.seconds,
            "seed": seed,
            "generation": trial.generation,
            "full_length": trial.full_length,
            "cached": trial.cached,
            "point": trial.point,
            "curve": trial.curve.scores,
            "finished_at": datetime.datetime.now(datetime.UTC),
            "format_version": FORMAT_VERSION,
        }
        with files.atomic(path) as temporary:
            pq.write_table(pa.Table.from_pylist([row], SCHEMA), temporary)

    def close_search(self, dataset: str, search_id: str) -> None:
        """Merge a finished search's files into one, so that publishing stays quick as searches add up."""
        folder = self.output / dataset / "trials"
        with self._locked():
            parts = list(folder.glob(f"{search_id}-*.parquet"))
            if parts and not (merged := folder / f"{search_id}.parquet").exists():
                with files.atomic(merged) as temporary:
                    pq.write_table(_read(parts), temporary)
            for part in parts:
                part.unlink()

    def publish(self) -> None:
        import duckdb

        with self._locked(), files.atomic(self.database) as temporary:
            try:
                with duckdb.connect(temporary, config={"threads": 1}) as connection:
                    connection.register("journal", _read(list(self.output.glob("*/trials/*.parquet"))))
                    connection.execute(PUBLISH)
            except (duckdb.IOException, duckdb.TransactionException) as error:
                raise OSError(str(error)) from error

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.output.mkdir(parents=True, exist_ok=True)
        with FileLock(self.output / ".trials.lock"):
            yield


def _read(paths: list[Path]) -> pa.Table:
    tables = (pq.ParquetFile(path).read(use_threads=False).cast(SCHEMA) for path in paths)
    return pa.concat_tables([SCHEMA.empty_table(), *tables])
