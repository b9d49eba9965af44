"""A project with its Dagster definitions, whose sensors and schedules tick when a test says so."""

import dagster as dg
import pandas as pd
import tomlkit

from forecast_pipeline.defs.build import build_definitions
from forecast_pipeline.defs.instance import open_instance
from forecast_pipeline.defs.internals import synced_at_the_end
from forecast_pipeline.storage.project import Project
from forecast_pipeline_tests.samples import QUICK, hourly_load

ROWS = hourly_load(600)


def write_dataset(root, frame, name="load", **settings):
    """With its settings in a TOML, where sensors and the UI find them."""
    project = Project(root)
    project.data.mkdir(parents=True, exist_ok=True)
    frame.to_csv(project.data / f"{name}.csv", index=False)
    (project.data / f"{name}.toml").write_text(tomlkit.dumps(QUICK | {"settle_seconds": 0} | settings))
    return project


def trials_of(project, name="load"):
    paths = list((project.output / name / "trials").glob("*.parquet"))
    return pd.concat(map(pd.read_parquet, paths), ignore_index=True) if paths else pd.DataFrame()


class Operator:
    def __init__(self, project, instance=None, **options):
        self.project, self.instance = project, instance or open_instance(project)
        self.definitions, self.cursors = build_definitions(project.root, **options), {}
        self.repository = self.definitions.get_repository_def()

    def sense(self, name):
        """One tick of a sensor. Partitions and events take effect; runs are only asked for."""
        sensor = self.repository.get_sensor_def(f"{name}_sensor")
        with dg.build_sensor_context(
            cursor=self.cursors.get(name),
            repository_def=self.repository,
            instance_ref=self.instance.get_ref(),
        ) as context:
            tick = sensor.evaluate_tick(context)
        self.cursors[name] = tick.cursor
        for request in tick.dynamic_partitions_requests or ():
            for key in request.partition_keys:
                if isinstance(request, dg.AddDynamicPartitionsRequest):
                    self.instance.add_dynamic_partitions(request.partitions_def_name, [key])
                else:
                    self.instance.delete_dynamic_partition(request.partitions_def_name, key)
        for event in tick.asset_events:
            self.instance.report_runless_asset_event(event)
        return sensor.job_name if sensor.has_jobs else None, tick.run_requests

    def schedule(self, name):
        schedule = self.repository.get_schedule_def(name)
        with dg.build_schedule_context(self.instance, repository_def=self.repository) as context:
            return schedule.job_name, schedule.evaluate_tick(context).run_requests

    def launch(self, job, requests):
        """Runs what a tick asked for, and returns the results."""
        return [self._execute(job, r.partition_key, r.run_config, r.tags) for r in requests]

    def run(self, job, dataset="load", ops=None, **settings):
        """As from the Launchpad."""
        return self._execute(
            job, dataset, {"resources": {"settings": {"config": settings}}, "ops": ops or {}}
        )

    def shown(self, asset, partition="load"):
        """The metadata of the newest materialization."""
        wanted = dg.AssetRecordsFilter(dg.AssetKey.from_user_string(asset), asset_partitions=[partition])
        (record,) = self.instance.fetch_materializations(wanted, limit=1).records
        return {name: entry.value for name, entry in record.asset_materialization.metadata.items()}

    def check(self, asset, name):
        key = dg.AssetCheckKey(dg.AssetKey(asset), name)
        return self.instance.event_log_storage.get_asset_check_execution_history(key, 1)[0].evaluation

    def _execute(self, job, partition, config, tags=None):
        quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
        with synced_at_the_end(self.instance):
            return self.repository.get_job(job).execute_in_process(
                dict(config) | quiet, self.instance, partition, raise_on_error=False, tags=tags
            )


def ready(project):
    operator = Operator(project)
    operator.sense("datasets")
    return operator


def forecast_of(operator):
    return pd.read_csv(operator.project.output / "load" / "forecast.csv")


def reason(result):
    """What a red run says."""
    return next(
        e for e in result.all_events if e.is_step_failure
    ).step_failure_data.user_failure_data.description
