"""Removing results and model versions that nothing needs any more."""

import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from forecast_pipeline.errors import UserError
from forecast_pipeline.serving.blueprint import Blueprint, Card
from forecast_pipeline.storage import files, records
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


def prune(dataset: Dataset, keep: int, dry_run: bool = False) -> list[tuple[Path, int]]:
    """Remove all but the `keep` newest results of each stage and model versions. Returns them with bytes.

    Never removed: current results and what they were made from, the deployed version with its champion,
    the versions that a rollback returns to or a training starts from,
    trials, issued forecasts, and whatever a run is working with.
    """
    if keep < 0:
        raise UserError(f"`keep` is {keep}. It must be 0 or more.")
    if not dataset.output.exists():
        return []
    with contextlib.ExitStack() as locks:
        stages = dataset.artifacts.stages()
        idle = [stage for stage in stages if _take(locks, dataset.artifacts.lock(stage))]
        if any(stage.startswith(READ_BY_A_TUNE) for stage in set(stages) - set(idle)):
            idle = [stage for stage in idle if not stage.startswith(READ_BY_A_TUNE)]
        results = _old_results(dataset, idle, keep)
        old = [result.path for result in results]
        old += [cache for path in old if (cache := dataset.trial_cache(path.name).folder).exists()]
        locks.enter_context(dataset.versions.locked())
        old += _old_versions(dataset, keep)
        sizes = [
            (path, sum(file.stat().st_size for file in path.rglob("*") if file.is_file())) for path in old
        ]
        for path in () if dry_run else old:
            # Under its own name, half a folder would pass for a cache hit.
            files.remove(path.rename(path.with_name(f"{files.TEMPORARY_PREFIX}{uuid.uuid4().hex}")))
        for result in () if dry_run else results:
            files.remove(result.preview)
    return sizes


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
    return [artifact for stage in stages for artifact in history[stage] if artifact.fingerprint not in needed]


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
    for path in project.output.glob("*/models/v*/model.json"):
        yield from map(Path, records.read(path.parent, "model", Card).blueprint.starts_from)
    for path in project.output.glob("*/artifacts/champion/current.json"):
        champion = project.artifacts(path.parents[2].name).current("champion")
        yield from map(Path, champion.read("blueprint", Blueprint).starts_from)
