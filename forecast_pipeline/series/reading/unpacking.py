"""Compressed files and archives, as the plain files that they hold."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.limits import MAX_BYTES, MAX_SERIES, check_size

CODECS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}
ARCHIVES = {".zip": "zip", ".tar": "tar"}
PACKED = (*CODECS, *ARCHIVES)
_CHUNK = 1 << 24


def unpacked_name(path: Path) -> Path:
    """`load.csv` of `load.csv.gz`, and `load` of `load.tar.gz`."""
    return unpacked_name(path.with_suffix("")) if path.suffix.lower() in PACKED else path


class Unpacker:
    """Writes into `folder`, and stops as soon as all that it has unpacked is past the limit."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._bytes, self._files = folder, 0, 0

    def files(self, path: Path) -> list[Path]:
        """A plain file is itself."""
        if path.suffix.lower() not in PACKED:
            return [path]
        try:
            return self._unpack(path)
        except UserError:
            raise
        except Exception as error:  # each codec has errors of its own
            raise UserError(f"{path.name} cannot be unpacked: {error}. Is it complete?") from error

    def _unpack(self, path: Path) -> list[Path]:
        import fsspec

        with path.open("rb") as file:
            if (suffix := path.suffix.lower()) in CODECS:
                inner = self._write(CODECS[suffix](file), path.stem + ".tar" * (suffix == ".tgz"), path)
                if inner.suffix.lower() not in ARCHIVES:
                    return [inner]
                self._bytes -= inner.stat().st_size  # its members count instead
                return self._unpack(inner)
            archive = fsspec.filesystem(ARCHIVES[suffix], fo=file, skip_instance_cache=True)
            members = archive.find("", detail=True)
            check_size(len(members), 10 * MAX_SERIES, f"files in {path.name}", "Join them.")
            _require_room(self._bytes + sum(member["size"] for member in members.values()), path)
            held = [self._write(archive.open(name), Path(name).name, path) for name in members]
        # An archive within an archive stays packed, since it could hold itself.
        nested = {own for own in held if {*ARCHIVES, ".tgz"} & set(map(str.lower, own.suffixes))}
        return [plain for own in held for plain in ([own] if own in nested else self.files(own))]

    def _write(self, stream: IO[bytes], name: str, source: Path) -> Path:
        """In a folder of its own, since two members may share a name."""
        self._files += 1
        (folder := self._folder / str(self._files)).mkdir()
        with stream, (folder / name).open("wb") as file:
            while chunk := stream.read(_CHUNK):
                _require_room(self._bytes + len(chunk), source)
                self._bytes += file.write(chunk)
        return folder / name


def require_small_inside(path: Path) -> None:
    """For a workbook, which is a zip archive unless it is an old one."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _require_room(sum(member.file_size for member in archive.infolist()), path)


def _require_room(size: int, source: Path) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"Unpacked, {source.name} is past the limit of {MAX_BYTES:,} bytes. Keep only the recent rows or "
            "the needed columns."
        )
