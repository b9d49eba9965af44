"""Each stage's result, in a folder named by the fingerprint of what it was made from."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from forecast_pipeline.errors import Damaged, UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.progress import warn
from forecast_pipeline.storage import checksums, files, records

T = TypeVar("T")
Summary = dict[str, Any]
SUMMARY = "summary.json"

# Raise a stage's number when the same inputs would give another result. Everything downstream follows.
CODE_VERSIONS = {
    "raw_series": "2",
    "clean_series": "3",
    "scaled_splits": "2",
    "windows": "4",
    "anchor": "5",
    "baselines": "2",
    "forecaster": "2",
    "search_result": "2",
    "final_model": "2",
    "test_metrics": "2",
    "champion": "4",
    "comparison_report": "4",
    "backtest": "2",
    "deployed_model": "2",
    "forecast": "3",
}


def code_version(stage: str) -> str:
    return CODE_VERSIONS[stage.partition("/")[0]]


@dataclass(frozen=True)
class Artifact:
    root: Path
    stage: str
    fingerprint: str
    summary: Summary = field(compare=False)  # plain JSON values that describe the result
    cached: bool = field(default=True, compare=False)

    @property
    def path(self) -> Path:
        return self.root / self.stage / self.fingerprint

    @property
    def sources(self) -> dict[str, str]:
        """By stage, the fingerprints of the results that it was made from."""
        return self.summary["sources"]

    def source(self, stage: str) -> "Artifact":
        return Artifacts(self.root).get(stage, self.sources[stage]).verified()

    def verified(self) -> "Artifact":
        with _remade_by_a_tune():
            checksums.verify(self.path / SUMMARY)
        return self

    @property
    def outdated(self) -> bool:
        return self.summary["code_version"] != code_version(self.stage)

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

    def build(
        self,
        stage: str,
        inputs: Sequence[object],
        make: Callable[[Path], Summary],
        sources: Sequence[Artifact] = (),
        accept: Callable[[Artifact], None] | None = None,
    ) -> Artifact:
        """Make this the stage's current result. `make` fills a folder, unless the inputs were seen before.

        A summary with `complete: False` is kept under a name of its own, so the next run tries again. If
        `accept` raises, the current result stays.
        """
        folder = self.root / stage
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / fingerprint(code_version(stage), *inputs)
        with self.lock(stage):
            if not (cached := _is_stored(path)):
                with files.scratch(folder) as scratch:
                    scratch.mkdir()
                    summary = make(scratch) | {"code_version": code_version(stage)}
                    summary["sources"] = {source.stage: source.fingerprint for source in sources}
                    (scratch / SUMMARY).write_text(records.to_json(summary), encoding="utf-8")
                    checksums.seal(scratch)
                    if not summary.get("complete", True):
                        path = folder / fingerprint(path.name, summary)
                    if not _is_stored(path):
                        with files.atomic(path) as temporary:
                            scratch.rename(temporary)
            artifact = replace(self.get(stage, path.name), cached=cached)
            if accept:
                accept(artifact)
            files.write_text(folder / "current.json", records.to_json({"fingerprint": path.name}))
            return artifact

    def lock(self, stage: str) -> FileLock:
        return FileLock(self.root / stage / ".lock")

    def stages(self) -> list[str]:
        """Those that have a result or are making their first."""
        folders = (folder for pattern in ("[!.]*", "[!.]*/[!.]*") for folder in self.root.glob(pattern))
        return sorted(
            folder.relative_to(self.root).as_posix()
            for folder in folders
            if (folder / "current.json").exists() or any(folder.glob(f"{files.TEMPORARY_PREFIX}*"))
        )

    def get(self, stage: str, name: str) -> Artifact:
        with _remade_by_a_tune():
            return Artifact(self.root, stage, name, records.read_json(self.root / stage / name / SUMMARY))

    def find(self, stage: str) -> Artifact | None:
        """None also if it cannot be read, since then the stage makes it again."""
        with suppress(Damaged):
            return self.current(stage) if self.has(stage) else None
        return None

    def has(self, stage: str) -> bool:
        return (self.root / stage / "current.json").exists()

    def current(self, stage: str) -> Artifact:
        if not self.has(stage):
            raise UserError(
                f"`{stage}` of {self.root.parent.name!r} does not exist yet. Materialize it first."
            )
        with _remade_by_a_tune():
            return self.get(stage, records.read_json(self.root / stage / "current.json")["fingerprint"])

    def made_current_at(self, stage: str) -> float:
        return (self.root / stage / "current.json").stat().st_mtime

    def history(self, stage: str) -> list[Artifact]:
        """Every readable result of a stage, newest first."""
        found = []
        for path in (self.root / stage).glob(f"[!.]*/{SUMMARY}"):
            with suppress(Damaged, FileNotFoundError):
                found.append((-path.stat().st_mtime, path.parent.name, self.get(stage, path.parent.name)))
        return [artifact for *_, artifact in sorted(found)]


def _is_stored(path: Path) -> bool:
    """A damaged result is removed, since its stage can make it again."""
    try:
        if path.exists():
            checksums.verify(path / SUMMARY)
    except Damaged as error:
        warn(f"{error.cause} It is made again.")
        files.remove(path)
    return path.exists()


@contextmanager
def _remade_by_a_tune() -> Iterator[None]:
    try:
        yield
    except Damaged as error:
        damaged = Damaged(error.path, "Run the dataset again, which remakes it and repeats no stored trial.")
        damaged.in_dagster = f"{error.cause} Launch `tune`, which remakes it and repeats no stored trial."
        raise damaged from None
