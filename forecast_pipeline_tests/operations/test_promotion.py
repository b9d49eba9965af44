import pandas as pd
import pytest

from forecast_pipeline.errors import UserError
from forecast_pipeline.serving import promotion
from forecast_pipeline.stages import deployment, forecast
from forecast_pipeline.stages.order import materialize, tune_here
from forecast_pipeline.stages.run import Run
from forecast_pipeline.storage import checksums, files, records
from forecast_pipeline.storage.versions import Versions


def actions(dataset):
    return [event.action for event in dataset.versions.state().events]


def test_with_too_few_new_origins_the_deployed_model_stays(dataset, arrive, rows):
    summary = materialize(arrive(rows[:490]), "deployed_model").summary
    assert (summary["action"], summary["version"]) == ("waiting", 1)
    assert "on 5 origins" in summary["reason"]  # 10 new rows, horizon 6


def test_the_same_champion_and_rows_are_decided_once(dataset):
    assert materialize(dataset, "deployed_model").cached
    assert materialize(dataset, "deployed_model", run=Run(promote=True)).cached
    assert actions(dataset) == ["deployed"]


def test_the_gate_scores_only_rows_that_neither_model_was_trained_on(dataset, arrive, rows, monkeypatch):
    scored, backtest = [], promotion.Fitted.blend

    def watched(model, windows, origins):
        scored.append((pd.Timestamp(model.card.trained_until), windows.stamps(origins).min()))
        return backtest(model, windows, origins)

    monkeypatch.setattr(promotion.Fitted, "blend", watched)
    materialize(arrive(rows[:600]), "deployed_model")
    (copy_until, first), (deployed_until, same) = scored[:2]
    assert deployed_until == rows["time"][479]
    assert deployed_until < copy_until < first == same


def test_a_worse_champion_is_refused_and_the_deployed_settings_get_their_chance(dataset, arrive, rows):
    champion = dataset.artifacts.current("champion").fingerprint
    tune_here(arrive(rows[:509], upper_bound=50.0))  # exactly 24 origins, so the retrained copy ties
    assert actions(dataset) == ["deployed", "refused", "promoted"]
    summary = dataset.artifacts.current("deployed_model").summary
    assert (summary["champion"], summary["trained_until"]) == (champion, str(rows["time"][508]))


def test_a_challenger_that_cannot_be_fitted_is_refused(dataset, arrive, rows, monkeypatch):
    def diverge(*_):
        raise UserError("A network diverged.")

    monkeypatch.setattr(promotion, "fit_model", diverge)
    summary = materialize(arrive(rows[:600]), "deployed_model").summary
    assert (summary["action"], summary["version"]) == ("refused", 1)


def test_a_new_horizon_skips_the_gate(dataset, arrive, rows):
    tune_here(arrive(rows[:480], horizon=3))
    assert actions(dataset) == ["deployed", "deployed"]
    assert len(pd.read_csv(dataset.output / "forecast.csv")) == 3


def test_rows_in_another_unit_skip_the_gate(dataset, arrive, rows):
    summary = materialize(arrive(rows[:480].assign(load=rows["load"][:480] * 1000)), "deployed_model").summary
    assert (summary["version"], "rewritten" in summary["reason"]) == (2, True)


def test_a_model_does_not_forecast_rows_that_it_has_seen(dataset, arrive, rows):
    shorter = arrive(rows[:400])
    with pytest.raises(UserError, match="has seen what it would forecast"):
        materialize(shorter, "forecast")
    assert (
        materialize(shorter, "deployed_model").summary["trained_until"]
        == materialize(shorter, "forecast").summary["cutoff"]
    )


def test_a_rollback_pins_until_it_is_released(dataset, arrive, rows):
    materialize(arrive(rows[:490]), "deployed_model", run=Run(promote=True))
    dataset.versions.roll_back()
    later = arrive(rows[:509])
    assert (
        materialize(later, "deployed_model").summary["version"]
        == materialize(later, "forecast").summary["model_version"]
        == 1
    )
    dataset.versions.release()
    assert materialize(later, "deployed_model").summary["version"] == 3


def test_a_rollback_made_during_a_retraining_stands(dataset, arrive, rows, monkeypatch):
    fit = deployment.fit_model

    def roll_back_meanwhile(*arguments):
        dataset.versions.roll_back(1)
        return fit(*arguments)

    monkeypatch.setattr(deployment, "fit_model", roll_back_meanwhile)
    summary = materialize(arrive(rows[:509]), "deployed_model").summary
    assert (summary["version"], summary["pinned"], summary["kept_versions"]) == (1, True, [1])


def test_a_rollback_never_returns_to_a_version_that_was_rolled_back_from(tmp_path):
    versions = Versions(tmp_path)

    def save(folder, _):
        files.write_text(folder / "model.json", records.to_json({}))
        checksums.seal(folder)

    def deploy():
        versions.log("promoted", "", version=versions.add(save))

    deploy(), deploy(), versions.roll_back(), versions.release(), deploy()
    assert versions.roll_back().version == 1
    with pytest.raises(UserError, match="no version before 1"):
        versions.roll_back()
    assert versions.roll_back(2).version == 2


def test_a_forecast_that_newer_rows_overtake_is_made_again(dataset, arrive, rows, monkeypatch):
    issue, arrivals = forecast.issue, [rows[:490]]

    def overtaken(*arguments):
        if arrivals:
            arrive(arrivals.pop())
        return issue(*arguments)

    monkeypatch.setattr(forecast, "issue", overtaken)
    assert materialize(arrive(rows[:485]), "forecast").summary["cutoff"] == str(rows["time"][489])
