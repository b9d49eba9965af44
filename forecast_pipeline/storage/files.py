"""Writing so that a reader, or the next run after a crash, sees a whole file or none."""

import contextlib
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from forecast_pipeline.errors import Damaged
from forecast_pipeline.progress import warn

TEMPORARY_PREFIX, DAMAGED = ".writing-", ".damaged"
REPLACE_TRIES = 7
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextlib.contextmanager
def atomic(path: Path, *, replace_folder: bool = False, for_people: bool = False) -> Iterator[Path]:
    """A temporary path to write a file or a folder at. It becomes `path` if the block ends without error.

    A file `for_people` may be open in their spreadsheet or shell, where Windows cannot replace it. The new
    one then waits beside it.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch(path.parent) as temporary:
        yield temporary
        for file in temporary.rglob("*") if temporary.is_dir() else [temporary]:
            if file.is_file():
                with file.open("rb+") as handle:
                    os.fsync(handle.fileno())
        if replace_folder:
            # No system renames onto a full folder. Until the new one is in place, the old one stays whole.
            old = path.rename(path.with_name(f"{path.name}.replaced-{uuid.uuid4().hex[:8]}"))
            temporary.replace(path)
            remove(old)
        elif for_people:
            _replace_or_wait(temporary, path)
        else:
            _replace(temporary, path)


@contextlib.contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """A path that is removed afterwards. Its lock tells `clear_abandoned` that it is in use."""
    path = folder / f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}.tmp"
    try:
        with FileLock(path.with_suffix(".lock")):
            try:
                yield path
            finally:
                remove(path)
    finally:
        remove(path.with_suffix(".lock"))


def clear_abandoned(paths: Iterable[Path]) -> None:
    """Remove those scratch paths whose process was killed."""
    for path in list(paths):
        with contextlib.suppress(Timeout, FileNotFoundError):
            # A lock by itself may be one that is being taken.
            if path.suffix != ".lock" or time.time() - path.stat().st_mtime > 60:
                with FileLock(lock := path.with_suffix(".lock"), blocking=False):
                    remove(path.with_suffix(".tmp") if path == lock else path)
                remove(lock)


def waiting_beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.new")


def _replace(temporary: Path, path: Path, tries: int = REPLACE_TRIES) -> None:
    """Another of our processes, or a virus scanner, has a file open only for a moment."""
    for attempt in range(tries - 1):
        with contextlib.suppress(PermissionError):
            temporary.replace(path)
            return
        time.sleep(0.01 * 2**attempt)
    temporary.replace(path)


def _replace_or_wait(temporary: Path, path: Path) -> None:
    known = (beside := waiting_beside(path)).exists()
    try:
        _replace(temporary, path, 1 if known else REPLACE_TRIES)
    except PermissionError:
        _replace(temporary, beside)
        if not known:
            warn(f"{path} is open in another program and stays as it was. The new one is {beside.name}.")
    else:
        remove(beside)


def set_aside(path: Path, folder: Path) -> Path:
    """Move something damaged to where nothing reads it, and nothing overwrites it."""
    (folder / DAMAGED).mkdir(parents=True, exist_ok=True)
    return path.rename(folder / DAMAGED / f"{uuid.uuid4().hex[:8]}-{path.name}")


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def copy(source: Path, path: Path) -> None:
    with atomic(path, for_people=True) as temporary:
        shutil.copyfile(source, temporary)


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    with atomic(path, for_people=True) as temporary:
        frame.to_parquet(temporary, index=False)


def read_table(path: Path) -> pa.Table:
    """From bytes, so that a fault of the disk or of permissions does not pass for damage."""
    content = pa.BufferReader(path.read_bytes())
    try:
        return pq.ParquetFile(content, page_checksum_verification=True).read(use_threads=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise Damaged(path) from error


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    with atomic(path, for_people=True) as temporary:
        spreadsheet_safe(frame).to_csv(temporary, index=False)


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def as_text(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value

    texts = frame.select_dtypes(["object", "string", "category"]).columns
    return frame.assign(**{name: frame[name].map(as_text) for name in texts}).rename(columns=as_text)
