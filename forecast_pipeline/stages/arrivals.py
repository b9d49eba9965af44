"""Whether a dataset's files have changed, and whether they are whole yet."""

import os
import time
from pathlib import Path

import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.series.reading import source_files
from forecast_pipeline.stages.data import source_hash
from forecast_pipeline.stages.run import Progress, Run
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
# A copy that has stalled nearly always ends inside a line, perhaps inside a number. So do some whole files.
UNFINISHED_LINE_FACTOR = 6
LONGEST_WAIT = 600.0  # seconds, beyond `settle_seconds`


def watched_files(dataset: Dataset) -> list[Path]:
    weather = dataset.settings.weather_file
    return source_files(dataset.source) + (source_files(Path(weather)) if weather else [])


def signature(dataset: Dataset) -> str:
    """Changes whenever a file is written. It reads no content, so a sensor can ask for it at every tick."""
    stats = {str(path): path.stat() for path in watched_files(dataset)}
    return fingerprint({name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items()})


def data_hash(dataset: Dataset) -> str:
    """What `raw_series` would record for the rows now."""
    return source_hash(dataset.source)


def weather_hash(dataset: Dataset) -> str | None:
    weather = dataset.settings.weather_file
    return source_hash(Path(weather)) if weather else None


def has_undelivered(dataset: Dataset) -> bool:
    """Whether a forecast has yet to reach `output_table`."""
    return any((dataset.output / "outbox").glob("*.parquet"))


def is_settled(dataset: Dataset) -> bool:
    wait = dataset.settings.settle_seconds
    return all(
        _quiet_seconds(path) >= wait * (UNFINISHED_LINE_FACTOR if _ends_inside_a_line(path) else 1)
        for path in watched_files(dataset)
    )


def wait_until_settled(dataset: Dataset, run: Run) -> None:
    until = time.monotonic() + LONGEST_WAIT + UNFINISHED_LINE_FACTOR * dataset.settings.settle_seconds
    while not is_settled(dataset):
        if time.monotonic() > until:
            raise UserError(
                f"{dataset.source} keeps changing. If rows arrive this often, lower `settle_seconds`."
            )
        run.report(Progress(f"{dataset.name}: waiting for the file to stop changing"))
        time.sleep(0.2)


def refuse_lost_rows(dataset: Dataset, cleaned: Artifact) -> None:
    """For runs that nobody watches: a file that ends before the last forecast's cutoff is cut off."""
    last, end = dataset.artifacts.find("forecast"), cleaned.summary["end"]
    if last is None or end is None or last.summary["data_end"] is None:
        return
    if pd.to_datetime(end, utc=True) < pd.to_datetime(last.summary["data_end"], utc=True):
        raise UserError(
            f"{dataset.source} now ends at {end}, and it reached {last.summary['data_end']} before. It looks "
            "half copied, so the last forecast stands. If the rows were removed on purpose, launch `retrain`."
        )


def _quiet_seconds(path: Path) -> float:
    # Copying tools can set the time of modification, but not that of the last change, which Windows lacks.
    stat = path.stat()
    return max(0.0, time.time() - (stat.st_mtime if os.name == "nt" else stat.st_ctime))


def _ends_inside_a_line(path: Path) -> bool:
    if path.suffix.lower() not in TEXT_SUFFIXES:
        return False
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2))
        return not file.read().rstrip(b"\0").endswith((b"\n", b"\r"))  # UTF-16 ends its newline in a zero
