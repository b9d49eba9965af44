"""Removing results and model versions that nothing needs any more, and what a kill has left."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from forecast_pipeline.errors import Damaged, UserError
from forecast_pipeline.progress import warn
from forecast_pipeline.serving.blueprint import Blueprint, Card
from forecast_pipeline.stages.turns import DEPLOYING, TUNING
from forecast_pipeline.storage import files, format_1, records
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset, Project

# A tune reads these long after it looked up which is current. Their trial caches go with `windows`.
READ_BY_A_TUNE = (
    "scaled_splits",
    "windows",
    "anchor",
    "baselines",
    "forecaster",
    "search_result",
    "final_model",
)
READ_BY_A_DEPLOYMENT = ("raw_series", "clean_series", "champion")


def tidy(dataset: Dataset) -> None:
    """Before each run, so that runs which fail do not pile up either. A failure here must not cost it."""
    settings = dataset.settings
    try:
        prune(dataset, settings.keep_results, keep_versions=settings.keep_versions)
    except (UserError, OSError) as error:
        warn(f"Old results of {dataset.name!r} were not removed: {error}")


def prune(
    dataset: Dataset, keep: int, dry_run: bool = False, keep_versions: int | None = None
) -> list[tuple[Path, int]]:
    """Remove all but the `keep` newest results of each stage and model versions. Returns them with bytes.

    Never removed: current results and what they were made from, the deployed version with its champion,
    the versions that a rollback returns to or a training starts from, trials, issued forecasts, and whatever
    a run is working with. `keep_versions` also spares those of format 1, whose release never removed any.
    """
    if keep < 0:
        raise UserError(f"`keep` is {keep}. It must be 0 or more.")
    if not dataset.output.exists():
        return []
    with contextlib.ExitStack() as locks:
        results = _old_results(dataset, _idle_stages(dataset, locks), keep)
        old = [result.path for result in results]
        old += [cache for path in old if (cache := dataset.trial_cache(path.name).folder).exists()]
        locks.enter_context(dataset.versions.locked())
        versions = _old_versions(dataset, keep if keep_versions is None else keep_versions)
        old += [v for v in versions if keep_versions is None or not format_1.wrote(v / "model.json")]
        sizes = [
            (path, sum(file.stat().st_size for file in path.rglob("*") if file.is_file())) for path in old
        ]
        if dry_run:
            return sizes
        for path in old:
            with files.scratch(path.parent) as removed:
                path.rename(removed)  # under its own name, half a folder would pass for a cache hit
        for result in results:
            files.remove(result.preview)
    left = f"{files.TEMPORARY_PREFIX}*"
    files.clear_abandoned([*dataset.project.output.glob(left), *dataset.output.rglob(left)])
    return sizes


def _idle_stages(dataset: Dataset, locks: contextlib.ExitStack) -> list[str]:
    stages = dataset.artifacts.stages()
    idle = [stage for stage in stages if _take(locks, dataset.artifacts.lock(stage))]
    if not all(_take(locks, FileLock(dataset.output / name)) for name in (TUNING, DEPLOYING)):
        return [stage for stage in idle if not stage.startswith(READ_BY_A_TUNE + READ_BY_A_DEPLOYMENT)]
    if any(stage.startswith(READ_BY_A_TUNE) for stage in set(stages) - set(idle)):
        return [stage for stage in idle if not stage.startswith(READ_BY_A_TUNE)]
    return idle


def _take(locks: contextlib.ExitStack, lock: FileLock) -> bool:
    try:
        locks.enter_context(lock.acquire(blocking=False))
    except Timeout:
        return False
    return True


def _old_results(dataset: Dataset, stages: list[str], keep: int) -> list[Artifact]:
    artifacts = dataset.artifacts
    history = {stage: artifacts.history(stage) for stage in artifacts.stages()}
    roots = [current.fingerprint for stage in history if (current := artifacts.find(stage))]
    roots += [artifact.fingerprint for results in history.values() for artifact in results[:keep]]
    if dataset.versions.state().version is not None:
        roots.append(records.read_json(dataset.versions.deployed() / "model.json")["champion"])
    needed = set(_with_sources(roots, [artifact for results in history.values() for artifact in results]))
    return [a for stage in stages for a in history.get(stage, ()) if a.fingerprint not in needed]


def _with_sources(roots: list[str], stored: list[Artifact]) -> Iterator[str]:
    unvisited: dict[str, list[Artifact]] = {}
    for artifact in stored:
        unvisited.setdefault(artifact.fingerprint, []).append(artifact)
    waiting = list(roots)
    while waiting:
        yield (name := waiting.pop())
        for artifact in unvisited.pop(name, ()):
            waiting += artifact.sources.values()


def _old_versions(dataset: Dataset, keep: int) -> list[Path]:
    versions = dataset.versions
    kept = versions.kept()[::-1]
    needed = {*kept[:keep], versions.state().version, versions.previous()}
    old = [versions.path(version) for version in kept if version not in needed]
    starts = set(_starting_points(dataset.project)) if old else set()
    return [path for path in old if path.resolve() not in starts]


def _starting_points(project: Project) -> Iterator[Path]:
    """The saved models that any dataset's settings, champion or kept version name in `init_from`."""
    yield from project.named("init_from")
    for path in filter(_names_a_start, project.output.glob("*/models/v*/model.json")):
        with contextlib.suppress(Damaged):
            yield from map(Path, records.read(path.parent, "model", Card).blueprint.starts_from)
    for path in filter(_names_a_start, project.output.glob("*/artifacts/champion/*/blueprint.json")):
        if (
            champion := project.artifacts(path.parents[3].name).find("champion")
        ) and champion.path == path.parent:
            with contextlib.suppress(Damaged):
                yield from map(Path, champion.read("blueprint", Blueprint).starts_from)


def _names_a_start(path: Path) -> bool:
    """Parsing every model of a large project would take longer than the retraining."""
    with contextlib.suppress(FileNotFoundError):
        return bool(re.search(rb'"init_from":\s*"', path.read_bytes()))
    return False
