"""All definitions of one project, to serve alone or to merge into another code location."""

import os
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from forecast_pipeline.defs.assets import build_assets
from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.defs.jobs import build_jobs
from forecast_pipeline.defs.resources import DEVICE, SETTINGS, Device, settings_resource
from forecast_pipeline.defs.schedules import build_schedules
from forecast_pipeline.defs.sensors import build_sensors
from forecast_pipeline.storage.project import Project


def build_definitions(
    project: str | os.PathLike[str],
    key_prefix: str | Sequence[str] = (),
    upstream: dg.AssetsDefinition | dg.AssetSpec | dg.AssetKey | dg.AssetDep | str | None = None,
    device: Device | None = None,
) -> dg.Definitions:
    """The assets, checks, jobs, sensors and schedules of the folder that holds `data/` and `output/`.

    `key_prefix` goes before every asset key and every name. `upstream` is the asset that writes the files
    in `data/`. No executor or logger is set, so those of the code location that this joins stay.
    """
    prefix = (key_prefix,) if isinstance(key_prefix, str) else tuple(key_prefix)
    sources = (
        ()
        if upstream is None
        else (upstream if isinstance(upstream, dg.AssetDep) else dg.AssetDep(upstream),)
    )
    graph = Graph(Project(Path(project)), tuple(filter(None, prefix)), sources)
    jobs = build_jobs(graph)
    return dg.Definitions(
        assets=build_assets(graph),
        jobs=list(jobs.values()),
        sensors=build_sensors(graph, jobs),
        schedules=build_schedules(graph, jobs),
        resources={graph.name(SETTINGS): settings_resource(graph), graph.name(DEVICE): device or Device()},
    )
