from pathlib import Path

SUFFIXES = (".csv",)


def source_files(path: Path) -> list[Path]:
    return sorted(path.glob("*.csv")) if path.is_dir() else [path]
