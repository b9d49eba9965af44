"""What a run gives its assets: the settings it overrides, and the device it trains on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import dagster as dg
import pydantic_core
from pydantic import Field

from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.defs.launchpad import NOT_FOR_ONE_RUN, settings_schema
from forecast_pipeline.defs.recovery import running
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage.artifacts import Artifact

SETTINGS, DEVICE = "settings", "device"
Context = dg.AssetExecutionContext | dg.OpExecutionContext


class Device(dg.ConfigurableResource):
    """Where this deployment trains. It overrides the datasets' TOMLs, and a run's settings override it."""

    device: str | None = Field(default=None, description="`auto`, `cpu`, `cuda` or `mps`.")
    workers: int | None = Field(default=None, description="Trials at once.")
    scheduler: str | None = Field(
        default=None, description="The address of a Dask scheduler to run trials on."
    )

    def overrides(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


@dataclass(frozen=True)
class Request:
    """What one run was asked for, and how its assets fared."""

    overrides: Mapping[str, Any] = field(default_factory=dict)
    promote: bool = False
    run: Run = Run()
    errors: list[Exception] = field(default_factory=list)
    made: dict[str, Artifact] = field(default_factory=dict)


def settings_resource(graph: Graph) -> dg.ResourceDefinition:
    promote = dg.Field(
        bool, is_required=False, description="Deploy the champion without the gate, and over a pin."
    )

    @dg.resource(
        config_schema=settings_schema() | {"promote": promote},
        description="Settings for one run, over those in the dataset's TOML.",
    )
    def settings(context: dg.InitResourceContext) -> Iterator[Request]:
        overrides = dict(context.resource_config)
        with running(graph.project, context.run.run_id if context.run else "none"):
            yield Request(overrides, overrides.pop("promote", False))

    return settings


def as_config(request: Request) -> dict[str, Any]:
    """What the Launchpad would hold, so that a run can be re-executed as it was asked for."""
    given = {name: value for name, value in request.overrides.items() if name not in NOT_FOR_ONE_RUN}
    return pydantic_core.to_jsonable_python(
        given | ({"promote": True} if request.promote else {}), fallback=str
    )


def request_of(graph: Graph, context: Context) -> Request:
    return getattr(context.resources, graph.name(SETTINGS))


def overrides_of(graph: Graph, context: Context) -> dict[str, Any]:
    device = getattr(context.resources, graph.name(DEVICE), Device())
    return device.overrides() | dict(request_of(graph, context).overrides)
