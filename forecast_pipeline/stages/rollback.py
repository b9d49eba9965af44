"""Returning to an earlier version, for the command line and for Dagster alike."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from forecast_pipeline.stages import order
from forecast_pipeline.stages.due import deployed_task
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage.project import Project
from forecast_pipeline.storage.versions import Deployment


def roll_back(
    project: Project,
    name: str,
    version: int | None,
    overrides: Mapping[str, Any],
    run: Run,
    reissue: Callable[[], Exception | None],
) -> Deployment:
    """Pin a version, once it has shown that it can forecast from the newest rows, and `reissue`."""
    from forecast_pipeline.stages.forecast import rehearse

    versions = project.dataset(name, overrides).versions
    if version is not None:
        versions.set_damaged_state_aside()
    versions.verified(version := versions.rollback_target(version))
    dataset = project.dataset(
        name, deployed_task(project.dataset(name, overrides), version) | dict(overrides)
    )
    made: order.Made = {}
    for stage in ("raw_series", "clean_series"):
        order.materialize(dataset, stage, run=replace(run, guarded=True), made=made)
    rehearse(dataset, made["clean_series"], version)

    before, after, issued = versions.state(), versions.roll_back(version), dataset.artifacts.find("forecast")
    try:
        if error := reissue():
            raise error
    except BaseException:
        with versions.locked():
            # A forecast that is out must keep the version that made it.
            if dataset.artifacts.find("forecast") == issued and versions.state() == after:
                versions.store(before)
        raise
    return after
