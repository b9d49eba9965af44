"""What one project's definitions are called, so that several fit in one code location."""

from dataclasses import dataclass
from functools import cached_property

import dagster as dg

from forecast_pipeline.search.optimizers import OPTIMIZERS
from forecast_pipeline.storage.project import Project

POOL = "forecast_training"  # one for all projects, which share the machine
TRIGGER_TAG = "forecast_pipeline/trigger"  # why a run started that nobody launched
PARTITION_TAG = "dagster/partition"


@dataclass(frozen=True)
class Graph:
    project: Project
    prefix: tuple[str, ...] = ()
    upstream: tuple[dg.AssetDep, ...] = ()

    def key(self, stage: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, stage])

    def name(self, name: str) -> str:
        """Of a job, sensor, schedule, group or resource."""
        return "_".join([*self.prefix, name])

    def select(self, *stages: str) -> dg.AssetSelection:
        return dg.AssetSelection.assets(*map(self.key, stages))

    @cached_property
    def datasets(self) -> dg.DynamicPartitionsDefinition:
        return dg.DynamicPartitionsDefinition(name=self.name("forecast_datasets"))

    @cached_property
    def searches(self) -> dg.MultiPartitionsDefinition:
        optimizers = dg.StaticPartitionsDefinition(list(OPTIMIZERS))
        return dg.MultiPartitionsDefinition({"dataset": self.datasets, "optimizer": optimizers})

    def add_partitions(self, instance: dg.DagsterInstance, names: list[str]) -> None:
        instance.add_dynamic_partitions(self.name("forecast_datasets"), names)

    def partitions(self, instance: dg.DagsterInstance) -> list[str]:
        return list(instance.get_dynamic_partitions(self.name("forecast_datasets")))
