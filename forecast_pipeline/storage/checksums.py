"""Whether a stored folder still holds what was written to it."""

from pathlib import Path

from forecast_pipeline.errors import Damaged
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.storage import format_1, records

NAME = "checksums.json"


def seal(folder: Path) -> None:
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / NAME)
    sums = {path.relative_to(folder).as_posix(): fingerprint(path) for path in paths}
    (folder / NAME).write_text(records.to_json({"files": sums}), encoding="utf-8")


def verify(description: Path) -> None:
    """Check the folder that this JSON file describes. Format 1 has no checksums."""
    folder = description.parent
    records.read_json(description)
    if not (folder / NAME).exists() and format_1.wrote(description):
        return
    if not isinstance(sums := records.read_json(folder / NAME).get("files"), dict):
        raise Damaged(folder / NAME)
    present = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    for name, expected in sums.items():
        if name not in present or fingerprint(present[name]) != expected:
            raise Damaged(folder / name)


def is_whole(description: Path) -> bool:
    try:
        verify(description)
    except Damaged:
        return False
    return True
