"""`deployed_model`: the champion on all current rows, if it passes the gate."""

import dataclasses
from functools import partial
from pathlib import Path

from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.schema import part
from forecast_pipeline.search.settings import ComputeSettings
from forecast_pipeline.search.workers import workers_for
from forecast_pipeline.series.assembling import build_windows
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Blueprint, Card
from forecast_pipeline.serving.calibration import Calibration
from forecast_pipeline.serving.fitted import Fitted
from forecast_pipeline.serving.fitting import fit_model
from forecast_pipeline.serving.promotion import Verdict, incomparable, judge
from forecast_pipeline.stages.data import current_rows
from forecast_pipeline.stages.step import Step
from forecast_pipeline.stages.turns import deploying_turn, training_turn
from forecast_pipeline.storage import format_1, records
from forecast_pipeline.storage.artifacts import Artifact, Summary
from forecast_pipeline.storage.project import Dataset

SHOWN_DECISIONS = 10


def deployed_model(step: Step) -> Artifact:
    dataset, run, promote = step.dataset, step.run, step.run.promote
    champion, cleaned = step.upstream["champion"], step.upstream["clean_series"]
    considered = fingerprint(champion.fingerprint, cleaned.fingerprint, dataset.settings.gate_origins)
    # Whether a version is pinned is asked first, so that a rollback never waits for a training.
    if dataset.versions.state().pinned and not promote:
        return describe_deployment(dataset)
    with deploying_turn(dataset, run):
        if decide := _is_undecided(dataset, champion, cleaned, considered, promote):
            with training_turn(dataset, run):
                step.say("fitting the model to deploy")
                _decide(step, champion, cleaned, considered)
    return dataclasses.replace(describe_deployment(dataset), cached=not decide)


def _is_undecided(
    dataset: Dataset, champion: Artifact, cleaned: Artifact, considered: str, promote: bool
) -> bool:
    state = dataset.versions.state()
    if state.considered != considered or not (state.version and dataset.versions.is_whole(state.version)):
        return True
    if not promote:
        return False
    card = records.read(dataset.versions.deployed(), "model", Card)
    return (card.champion, card.data_hash) != (champion.fingerprint, cleaned.summary["data_hash"])


def describe_deployment(dataset: Dataset) -> Artifact:
    """The deployed version as an artifact. It trains nothing, so it also follows a rollback."""
    dataset.versions.deployed()
    state = dataset.versions.state()
    folder = dataset.versions.verified(state.version or 0)

    def make(_: Path) -> Summary:
        card = records.read(folder, "model", Card)
        return {
            "version": state.version,
            "pinned": state.pinned,
            "action": state.events[-1].action,
            "reason": state.events[-1].reason,
            "decisions": state.events[: -SHOWN_DECISIONS - 1 : -1],
            "kept_versions": dataset.versions.kept(),
            "champion": card.champion,
            "data_hash": card.data_hash,
            "trained_from": card.trained_from,
            "trained_until": card.trained_until,
            "members": describe_members(card.blueprint),
            "settings": card.blueprint.settings,
        }

    return dataset.artifacts.build("deployed_model", [state, dataset.versions.kept()], make)


def describe_members(blueprint: Blueprint) -> list[Summary]:
    return [
        {"name": m.name, "weight": m.weight, "spread": m.spread, "search_id": m.search_id, "trial": m.trial}
        for m in blueprint.members
    ]


def _decide(step: Step, champion: Artifact, cleaned: Artifact, considered: str) -> None:
    dataset, promote = step.dataset, step.run.promote
    versions, workers = dataset.versions, workers_for(part(dataset.settings, ComputeSettings))
    blueprint, data_hash = champion.read("blueprint", Blueprint), cleaned.summary["data_hash"]
    card = Card(blueprint, champion.fingerprint, data_hash, champion.summary["metrics"]["scaled_rmse"])
    with format_1.current(champion.path) as folder:
        calibration, windows = Calibration.load(folder), current_windows(dataset, cleaned, blueprint)
    serving = versions.state().version

    if serving is None:
        verdicts = [Verdict("deployed", "The first deployment.")]
    elif promote:
        verdicts = [Verdict("deployed", "Promoted on request, without the gate.")]
    elif not versions.is_whole(serving):
        verdicts = [Verdict("deployed", f"It replaces version {serving}, which is damaged.")]
        step.say(f"version {serving} is damaged, and is replaced without the gate", notice=True)
    elif reason := incomparable(deployed := Fitted.load(versions.path(serving)), blueprint, windows):
        verdicts = [Verdict("deployed", reason)]
    elif not deployed.card.blueprint.complete and deployed.card.data_hash == data_hash:
        verdicts = [Verdict("deployed", "It replaces a model from an unfinished search on the same rows.")]
    else:
        old_windows, needed = (
            current_windows(dataset, cleaned, deployed.card.blueprint),
            dataset.settings.gate_origins,
        )
        verdicts = [judge(deployed, old_windows, card, windows, needed, workers)]
        if verdicts[0].action == "refused" and deployed.card.champion != card.champion:
            # The deployed settings won, so they are the ones to refit, through the same gate.
            card, windows = dataclasses.replace(deployed.card, data_hash=data_hash), old_windows
            second = judge(deployed, windows, card, windows, needed, workers)
            verdicts.append(
                Verdict(second.action, f"The deployed settings, retrained instead: {second.reason}")
            )
        if verdicts[-1].accepted and deployed.card.champion == card.champion:
            calibration = deployed.recalibrated(old_windows).calibration

    model = fit_model(card, calibration, windows, windows.end, workers) if verdicts[-1].accepted else None
    step.say("recording the decision")  # the last moment at which a run that was terminated can notice
    with versions.locked():
        if versions.state().pinned and not promote:
            return  # a rollback made while this was training stands
        for verdict in verdicts:
            version = versions.add(partial(_save, model)) if model and verdict.accepted else None
            versions.log(
                verdict.action, verdict.reason, version=version, considered=considered, data_hash=data_hash
            )


def _save(model: Fitted, folder: Path, version: int) -> None:
    dataclasses.replace(model, card=dataclasses.replace(model.card, version=version)).save(folder)


def current_windows(
    dataset: Dataset, cleaned: Artifact, blueprint: Blueprint, as_of: str | None = None
) -> Windows:
    series, weather = current_rows(dataset, cleaned, blueprint.reading, blueprint.frequency)
    return build_windows(series, blueprint.layout, weather, as_of)
