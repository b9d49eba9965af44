"""The schedules that retrain and search. A dataset whose rows have not changed launches nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg

from forecast_pipeline.defs.graph import Graph
from forecast_pipeline.defs.unattended import for_each_deployed, run_request, under_way
from forecast_pipeline.errors import UserError
from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.settings import Settings
from forecast_pipeline.stages.due import needs_retraining, needs_search
from forecast_pipeline.storage.project import Dataset

Timing = tuple[str, str]  # a cron, and its time zone


@dataclass(frozen=True)
class Routine:
    name: str
    job: str
    is_due: Callable[[Dataset], bool]
    description: str

    def timing(self, settings: Settings) -> Timing:
        return getattr(settings, f"{self.name}_cron"), settings.schedule_timezone


ROUTINES = (
    Routine("retrain", "retrain", needs_retraining, "Retrains the stored best settings on new rows."),
    Routine("search", "tune", needs_search, "Searches new rows, starting from the last winner."),
)


def build_schedules(graph: Graph, jobs: Mapping[str, Any]) -> list[dg.ScheduleDefinition]:
    """Dagster fixes a cron when it loads, so there is a schedule for each that a dataset has by then."""
    everyone = [Settings(), *_valid_settings(graph)]
    schedules = []
    for routine in ROUTINES:
        timings = [timing for timing in dict.fromkeys(map(routine.timing, everyone)) if timing[0]]
        schedules += [_schedule(graph, jobs[routine.job], routine, timing, timings) for timing in timings]
    return schedules


def require_valid_crons(settings: Settings) -> None:
    for routine in ROUTINES:
        cron, zone = routine.timing(settings)
        try:
            if cron and (cron, zone) != routine.timing(Settings()):
                dg.ScheduleDefinition(
                    name="trial", job_name="trial", cron_schedule=cron, execution_timezone=zone
                )
        except dg.DagsterInvalidDefinitionError as error:
            raise UserError(
                f"`{routine.name}_cron` is {cron!r} and `schedule_timezone` is {zone!r}. Give five "
                "cron fields, such as '0 2 * * *', and an IANA zone, such as 'Europe/Berlin'."
            ) from error


def _valid_settings(graph: Graph) -> list[Settings]:
    """A broken dataset says what is wrong when it runs. It must not keep the definitions from loading."""
    found, project = [], graph.project.listed()
    for name in project.dataset_names():
        try:
            require_valid_crons(settings := project.dataset(name).settings)
        except (UserError, OSError):
            continue
        found.append(settings)
    return found


def _schedule(
    graph: Graph, job: Any, routine: Routine, timing: Timing, loaded: list[Timing]
) -> dg.ScheduleDefinition:
    is_default = timing == loaded[0]

    @dg.schedule(
        name=graph.name(f"{routine.name}_schedule" + ("" if is_default else f"_{fingerprint(timing)[:6]}")),
        job=job,
        cron_schedule=timing[0],
        execution_timezone=timing[1],
        description=routine.description,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        def ask(dataset: Dataset) -> dg.RunRequest | None:
            wanted = routine.timing(dataset.settings)
            if is_default and wanted[0] and wanted not in loaded:
                context.log.warning(f"{dataset.name} has a new cron. Reload the definitions to apply it.")
            elif wanted != timing:
                return None
            if dataset.name in busy or not routine.is_due(dataset):
                return None
            return run_request(graph, dataset.name, "schedule", tunes=routine.job == "tune")

        busy = under_way(graph, context.instance, routine.job)
        requests = for_each_deployed(graph, context, ask, graph.partitions(context.instance))
        return requests or dg.SkipReason("No dataset with a model has new rows.")

    return schedule
