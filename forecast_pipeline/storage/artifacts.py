"""Each stage's result, in a folder named by the fingerprint of what it was made from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.storage import files, records

T = TypeVar("T")
Summary = dict[str, Any]

# Raise a stage's number when the same inputs would give another result. Everything downstream follows.
CODE_VERSIONS = {
    "raw_series": "1",
    "clean_series": "1",
    "scaled_splits": "1",
    "windows": "1",
    "anchor": "1",
    "baselines": "1",
    "search_result": "1",
    "final_model": "1",
    "test_metrics": "1",
    "champion": "1",
    "comparison_report": "1",
    "deployed_model": "1",
    "forecast": "1",
}


@dataclass(frozen=True)
class Artifact:
    path: Path
    summary: Summary  # plain JSON values that describe the result
    cached: bool = True

    @property
    def fingerprint(self) -> str:
        return self.path.name

    @property
    def preview(self) -> Path:
        """Where its figure is kept once drawn: beside the folder, which never changes."""
        return self.path.with_suffix(".png")

    def read(self, name: str, kind: type[T]) -> T:
        return records.read(self.path, name, kind)


@dataclass(frozen=True)
class Artifacts:
    """One dataset's stages. A stage per optimizer is named like `search_result/gwo`."""

    root: Path

    def build(self, stage: str, inputs: Sequence[object], make: Callable[[Path], Summary]) -> Artifact:
        """Make this the stage's current result. `make` fills a folder, unless the inputs were seen before.

        A summary with `complete: False` is kept under a name of its own, so the next run tries again.
        """
        folder = self.root / stage
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / fingerprint(CODE_VERSIONS[stage.partition("/")[0]], *inputs)
        with self.lock(stage):
            if not (cached := path.exists()):
                # The lock makes this folder ours, even if a crash left it behind.
                scratch = folder / f"{files.TEMPORARY_PREFIX}stage"
                files.remove(scratch)
                scratch.mkdir()
                try:
                    summary = make(scratch)
                    (scratch / "summary.json").write_text(records.to_json(summary), encoding="utf-8")
                    if not summary.get("complete", True):
                        path = folder / fingerprint(path.name, summary)
                    if not path.exists():
                        with files.atomic(path) as temporary:
                            scratch.rename(temporary)
                finally:
                    files.remove(scratch)
            files.write_text(folder / "current.json", records.to_json({"fingerprint": path.name}))
            return replace(self.get(stage, path.name), cached=cached)

    def lock(self, stage: str) -> FileLock:
        return FileLock(self.root / stage / ".lock")

    def stages(self) -> list[str]:
        """Those that have a result or are making their first."""
        folders = (folder for pattern in ("*", "*/*") for folder in self.root.glob(pattern))
        return sorted(
            folder.relative_to(self.root).as_posix()
            for folder in folders
            if (folder / "current.json").exists() or (folder / f"{files.TEMPORARY_PREFIX}stage").exists()
        )

    def get(self, stage: str, name: str) -> Artifact:
        path = self.root / stage / name
        return Artifact(path, records.read_json(path / "summary.json"))

    def find(self, stage: str) -> Artifact | None:
        pointer = self.root / stage / "current.json"
        return self.get(stage, records.read_json(pointer)["fingerprint"]) if pointer.exists() else None

    def current(self, stage: str) -> Artifact:
        if (artifact := self.find(stage)) is None:
            raise UserError(
                f"`{stage}` of {self.root.parent.name!r} does not exist yet. Materialize it first."
            )
        return artifact

    def made_current_at(self, stage: str) -> float:
        return (self.root / stage / "current.json").stat().st_mtime

    def history(self, stage: str) -> list[Artifact]:
        """Every stored result of a stage, newest first."""
        summaries = sorted(
            (self.root / stage).glob("[!.]*/summary.json"), key=lambda path: -path.stat().st_mtime
        )
        return [self.get(stage, path.parent.name) for path in summaries]
