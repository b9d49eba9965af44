"""A full disk, whichever library runs into it."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from forecast_pipeline.errors import UserError

LEAST_ROOM = 4_000_000  # bytes: enough for the history to record that a run failed
WORDS = (
    "no space left",
    "disk is full",
    "disk quota exceeded",
)  # libraries wrap the error, and keep its text


class DiskFull(UserError, OSError):
    """Programs that catch either will catch it."""


def require_room(folder: Path) -> None:
    if _free(folder) < LEAST_ROOM:
        raise _full(folder)


@contextmanager
def fullness_explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        said = getattr(error, "errno", None) == errno.ENOSPC or any(w in str(error).lower() for w in WORDS)
        if said or _free(folder) < LEAST_ROOM:
            raise _full(folder) from error
        raise


def _free(folder: Path) -> int:
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free


def _full(folder: Path) -> DiskFull:
    error = DiskFull(
        f"No space left on the disk that holds {folder}. Free some and run again: what was stored is whole, "
        "and finished trials are kept."
    )
    error.errno = errno.ENOSPC
    return error
