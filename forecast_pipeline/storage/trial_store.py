"""Every trial, journalled as a Parquet file as it finishes, and published as `trials.duckdb`.

The database is rebuilt from the journal and swapped in, so a shell that has it open never blocks a search.
"""

import datetime
import json
import math
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from forecast_pipeline.errors import Damaged
from forecast_pipeline.progress import warn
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
RECOVER = """
    SELECT * REPLACE (params::VARCHAR AS params) FROM trials
    WHERE dataset = $1 AND search_id = $2 AND $3 IN ('', number::VARCHAR)
"""
ONE_THREAD: dict[str, Any] = {"threads": 1}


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
        _write(pa.Table.from_pylist([row], SCHEMA), path)

    def recorded(self, dataset: str, search_id: str) -> int:
        """How many trials an unfinished search has."""
        return len(list((self.output / dataset / "trials").glob(f"{search_id}-*.parquet")))

    def close_search(self, dataset: str, search_id: str) -> None:
        """Merge a finished search's files into one, so that publishing stays quick as searches add up."""
        folder = self.output / dataset / "trials"
        with self._locked():
            parts = list(folder.glob(f"{search_id}-*.parquet"))
            if parts and not (merged := folder / f"{search_id}.parquet").exists():
                _write(self._read(parts), merged)
            for part in parts:
                part.unlink(missing_ok=True)

    def is_published(self) -> bool:
        import duckdb

        if files.waiting_beside(self.database).exists():
            return False
        try:
            with duckdb.connect(self.database, read_only=True, config=ONE_THREAD) as connection:
                connection.execute("SELECT max(finished_at) FROM trials")
        except duckdb.Error:
            return False
        return True

    def publish(self) -> None:
        import duckdb

        with self._locked(), files.atomic(self.database, for_people=True) as temporary:
            journal = self._read(list(self.output.glob("*/trials/*.parquet")))
            try:
                with duckdb.connect(temporary, config=ONE_THREAD) as connection:
                    connection.register("journal", journal)
                    connection.execute(PUBLISH)
            except (duckdb.IOException, duckdb.TransactionException) as error:
                raise OSError(str(error)) from error
            finally:
                files.remove(temporary.with_name(f"{temporary.name}.wal"))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self.output.mkdir(parents=True, exist_ok=True)
        with FileLock(self.output / ".trials.lock"):
            yield

    def _read(self, paths: list[Path]) -> pa.Table:
        tables = [SCHEMA.empty_table()]
        for path in paths:
            try:
                tables.append(files.read_table(path).cast(SCHEMA))
            except (Damaged, ValueError):
                tables.append(self._recover(path))
        return pa.concat_tables(tables)

    def _recover(self, path: Path) -> pa.Table:
        """Replace a damaged file by what the database still has of its trials."""
        import duckdb

        search_id, _, number = path.stem.partition("-")
        found = SCHEMA.empty_table()
        with suppress(duckdb.Error), tempfile.TemporaryDirectory() as spare:
            # From a copy, since a shell may hold the file's lock.
            copy = shutil.copy(self.database, spare) if self.database.exists() else ":memory:"
            with duckdb.connect(copy, config=ONE_THREAD) as connection:
                rows = connection.sql(RECOVER, params=[path.parents[1].name, search_id, number])
                found = rows.to_arrow_table().cast(SCHEMA)
        aside = files.set_aside(path, path.parents[1])
        if len(found):
            _write(found, path)
        warn(
            f"{path} was damaged, and is now {aside}. {len(found)} of its trials came back from the database."
        )
        return found


def _write(table: pa.Table, path: Path) -> None:
    with files.atomic(path) as temporary:
        pq.write_table(table, temporary, write_page_checksum=True)
