"""The stages, what each is made from, and the order of a tune: for `fit` and for Dagster alike."""

import importlib
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

from forecast_pipeline import forecasters
from forecast_pipeline.errors import Damaged, UserError
from forecast_pipeline.progress import listening, warn
from forecast_pipeline.search.optimizers import OPTIMIZERS
from forecast_pipeline.stages.arrivals import refuse_lost_rows
from forecast_pipeline.stages.cleanup import tidy
from forecast_pipeline.stages.run import Run
from forecast_pipeline.stages.step import Step
from forecast_pipeline.stages.turns import training_turn, tuning_turn
from forecast_pipeline.storage import disk
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

DELIVERY_SECONDS = 6.0  # for the champion, the report, the forecast and the exit
Made = dict[str, Artifact]  # what one tune, retraining or refresh has made so far
SERVING = {  # the runs for a model in service
    "refresh": ["raw_series", "clean_series", "forecast"],
    "retrain": ["raw_series", "clean_series", "deployed_model", "forecast"],
    "reissue": ["raw_series", "clean_series", "deployed_model", "forecast"],
}


@dataclass(frozen=True)
class Stage:
    name: str
    module: str  # imported when it runs, so that the order is known without torch
    sources: tuple[str, ...]
    phase: str
    description: str
    trains: bool = False

    @property
    def function(self) -> str:
        return "forecaster" if self.module == "contest" and self.name != "baselines" else self.name

    def folder(self, optimizer: str = "") -> str:
        variant = optimizer if self.phase == "search" else self.name * (self.function == "forecaster")
        return f"{self.function}/{variant}".rstrip("/")


def stages() -> dict[str, Stage]:
    """In the order in which a tune runs them."""
    others = {name: forecasters.named(name).__doc__ or name for name in forecasters.optional()}
    listed = (
        Stage("raw_series", "data", (), "prepare", "The needed columns of the file, typed, with its hash."),
        Stage(
            "clean_series",
            "data",
            ("raw_series",),
            "prepare",
            "The series on a regular grid, repairs counted.",
        ),
        Stage(
            "scaled_splits",
            "data",
            ("clean_series",),
            "prepare",
            "A tune's snapshot of the rows, split by time.",
        ),
        Stage(
            "windows", "data", ("scaled_splits",), "prepare", "The arrays that models read, and the origins."
        ),
        Stage(
            "baselines",
            "contest",
            ("windows",),
            "prepare",
            "Persistence, the last season and linear models.",
            True,
        ),
        *(Stage(name, "contest", ("windows",), "prepare", text, True) for name, text in others.items()),
        Stage(
            "search_result",
            "search",
            ("windows",),
            "search",
            "One optimizer's search, with its finalists.",
            True,
        ),
        Stage(
            "final_model",
            "refit",
            ("search_result",),
            "search",
            "The finalists, refitted for the test.",
            True,
        ),
        Stage(
            "test_metrics",
            "refit",
            ("final_model",),
            "search",
            "The winner's test errors. They choose nothing.",
        ),
        Stage(
            "champion",
            "champion",
            ("baselines", *others, "search_result", "final_model"),
            "deliver",
            "The best blend on the validation rows, with calibrated quantiles.",
        ),
        Stage(
            "deployed_model",
            "deployment",
            ("champion", "clean_series"),
            "deliver",
            "The version in service. The champion, refitted on all rows, replaces it only if it is no worse.",
            True,
        ),
        Stage(
            "forecast",
            "forecast",
            ("deployed_model", "clean_series"),
            "deliver",
            "`forecast.csv` from the newest rows.",
        ),
        Stage(
            "backtest",
            "backtest",
            ("champion", "clean_series"),
            "run_backtest",
            "The champion, retrained through history and scored on what it would have issued.",
            True,
        ),
        Stage(
            "comparison_report",
            "report",
            ("champion", "test_metrics"),
            "deliver",
            "The report and its tables.",
        ),
    )
    return {stage.name: stage for stage in listed}


def phase(name: str) -> list[str]:
    """The stages of one run: a phase of a tune, or a job that needs none."""
    if name == "run_backtest":
        return ["raw_series", "clean_series", "backtest", "comparison_report"]
    return SERVING.get(name) or [stage.name for stage in stages().values() if stage.phase == name]


def materialize(
    dataset: Dataset, name: str, optimizer: str = "", run: Run = Run(), made: Made | None = None
) -> Artifact:
    """Run one stage on what `made` holds, and otherwise on the current results. They are looked up before
    any waiting."""
    stage, made = stages()[name], {} if made is None else made
    make = getattr(importlib.import_module(f"{__package__}.{stage.module}"), stage.function)
    accept = partial(refuse_lost_rows, dataset) if run.guarded and name == "clean_series" else None
    with listening(run.report), disk.fullness_explained(dataset.output):
        step = Step(dataset, stage.folder(optimizer), _upstream(dataset, stage, optimizer, made), run, accept)
        # A deployment asks for its turn only if it has to train.
        with training_turn(dataset, run) if stage.trains and stage.phase != "deliver" else nullcontext():
            made[step.stage] = make(step)
        # A refresh and a retraining can overlap, and the last forecast must have the newest rows and model.
        while name == "forecast" and (newest := _upstream(dataset, stage, "", {})) != step.upstream:
            made[step.stage] = make(step := replace(step, upstream=newest))
    return made[step.stage]


def _upstream(dataset: Dataset, stage: Stage, optimizer: str, made: Made) -> Made:
    if stage.name == "forecast":
        from forecast_pipeline.stages.deployment import describe_deployment

        # A rollback changes the version in service without a stage.
        found = [describe_deployment(dataset), dataset.artifacts.current("clean_series").verified()]
        return {artifact.stage: artifact for artifact in found}
    upstream = {}
    shown = ("forecast", "backtest") * (stage.name == "comparison_report")
    for source in map(stages().__getitem__, (*stage.sources, *shown)):
        many = source.phase == "search" and not optimizer
        for folder in map(source.folder, OPTIMIZERS if many else [optimizer]):
            optional = many or source.function == "forecaster" or source.name in shown
            artifact = made.get(folder) or _stored(dataset, folder, optional)
            # A champion from an earlier release can still be retrained.
            if artifact and (not artifact.outdated or stage.name == "deployed_model"):
                upstream[folder] = artifact
            elif not optional:
                state = "is from an earlier release" if artifact else "does not exist yet"
                raise UserError(f"`{folder}` of {dataset.name!r} {state}. Materialize it first.")
    if (
        "backtest" in upstream
        and upstream["backtest"].sources["champion"] != upstream["champion"].fingerprint
    ):
        del upstream["backtest"]
    return upstream


def _stored(dataset: Dataset, folder: str, optional: bool) -> Artifact | None:
    try:
        return dataset.artifacts.current(folder).verified() if dataset.artifacts.has(folder) else None
    except Damaged as error:
        if not optional:
            raise
        warn(f"{error.cause} So `{folder}` is left out until it is materialized again.")
    return None


def tune(
    dataset: Dataset, run: Run, execute: Callable[[str, str, Run], Exception | None]
) -> Exception | None:
    """`execute` runs a phase, for an optimizer if it is a search, and returns its error. One optimizer's does
    not stop the others, or the report. The first is returned."""
    optimizers = dataset.settings.optimizers
    tidy(dataset)
    with tuning_turn(dataset, run):
        if error := execute("prepare", "", run):
            return error
        errors, reserve = [], DELIVERY_SECONDS
        for index, optimizer in enumerate(optimizers):
            errors.append(execute("search", optimizer, run.share(len(optimizers) - index, reserve)))
            # A search leaves time to deploy its networks. The later searches must not use that up.
            if final := dataset.artifacts.find(f"final_model/{optimizer}"):
                reserve += final.summary.get("seconds", 0.0)
        if not all(errors):
            errors.append(execute("deliver", "", run))
    return next(filter(None, errors), None)


def tune_here(dataset: Dataset, run: Run = Run()) -> Made:
    """Without Dagster, and without the report."""
    made: Made = {}

    def execute(name: str, optimizer: str, run: Run) -> None:
        for stage in phase(name):
            if stage != "comparison_report":
                materialize(dataset, stage, optimizer, run, made)

    tune(dataset, replace(run, deadline=run.deadline_for(dataset.settings)), execute)
    return made
