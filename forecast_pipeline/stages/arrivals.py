"""Whether a dataset's rows have changed, and whether they are whole yet."""

import os
import time
from pathlib import Path

import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.progress import Progress
from forecast_pipeline.series.reading import source_files
from forecast_pipeline.stages import outbox, watching
from forecast_pipeline.stages.data import source_hash
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
# A copy that has stalled nearly always ends inside a line, perhaps inside a number. So do some whole files.
UNFINISHED_LINE_FACTOR = 6
LONGEST_WAIT = 600.0  # seconds, beyond `settle_seconds`


def watched_files(dataset: Dataset) -> list[Path]:
    """Without the copies of what is remote."""
    weather = dataset.settings.weather_file
    paths = {dataset.source, *([Path(weather)] if weather else [])}
    return [file for path in sorted(paths - set(dataset.mirrors)) for file in source_files(path)]


def signature(dataset: Dataset) -> str:
    """Changes whenever rows are written. It fetches none, so a sensor can ask for it at every tick."""
    stats = {str(path): path.stat() for path in watched_files(dataset)}
    return fingerprint(
        {name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items()},
        [watching.signature(dataset, mirror) for mirror in dataset.mirrors.values()],
        outbox.retries_due(dataset),
    )


def data_hash(dataset: Dataset) -> str:
    """What `raw_series` would record for the rows now."""
    return _hash(dataset, dataset.source)


def weather_hash(dataset: Dataset) -> str | None:
    weather = dataset.settings.weather_file
    return _hash(dataset, Path(weather)) if weather else None


def _hash(dataset: Dataset, path: Path) -> str:
    """Remote rows that have changed since they were copied get a value that no stage has recorded."""
    if (mirror := dataset.mirrors.get(path)) and not mirror.holds(now := watching.signature(dataset, mirror)):
        return now
    return source_hash(path)


def has_undelivered(dataset: Dataset) -> bool:
    """Whether a forecast has yet to reach `output_table`."""
    return outbox.is_behind(dataset)


def is_settled(dataset: Dataset) -> bool:
    wait = dataset.settings.settle_seconds
    return all(map(watching.is_settled, dataset.mirrors.values())) and all(
        _quiet_seconds(path) >= wait * (UNFINISHED_LINE_FACTOR if _ends_inside_a_line(path) else 1)
        for path in watched_files(dataset)
    )


def wait_until_settled(dataset: Dataset, run: Run) -> None:
    until = time.monotonic() + LONGEST_WAIT + UNFINISHED_LINE_FACTOR * dataset.settings.settle_seconds
    what, pause = (
        ("rows", max(0.2, dataset.settings.settle_seconds / 2)) if dataset.mirrors else ("file", 0.2)
    )
    while True:
        for mirror in dataset.mirrors.values():
            watching.ask_now(dataset, mirror)
        if is_settled(dataset):
            return
        if time.monotonic() > until:
            raise UserError(
                f"{dataset.label} keeps changing. If rows arrive this often, lower `settle_seconds`."
            )
        run.report(Progress(f"{dataset.name}: waiting for the {what} to stop changing"))
        time.sleep(pause)


def refuse_lost_rows(dataset: Dataset, cleaned: Artifact) -> None:
    """For runs that nobody watches: a file that ends before the last forecast's cutoff is cut off."""
    last, end = dataset.artifacts.find("forecast"), cleaned.summary["end"]
    if last is None or end is None or last.summary["data_end"] is None:
        return
    if pd.to_datetime(end, utc=True) < pd.to_datetime(last.summary["data_end"], utc=True):
        raise UserError(
            f"{dataset.label} now ends at {end}, and it reached {last.summary['data_end']} before. It looks "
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
