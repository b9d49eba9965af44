"""The artifacts that a report is made from, and how they become its evidence. Free of torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from forecast_pipeline.errors import UserError
from forecast_pipeline.evaluation.backtest import Backtest
from forecast_pipeline.evaluation.compared import compared_notes
from forecast_pipeline.evaluation.metrics import error_unit
from forecast_pipeline.report.evidence import Coming, Evidence, Home, Replay, Search, Source
from forecast_pipeline.report.names import Names
from forecast_pipeline.report.wording import season_name
from forecast_pipeline.schema import changed
from forecast_pipeline.series.clean_series import Repair
from forecast_pipeline.series.messages import meters
from forecast_pipeline.series.settings import target_name
from forecast_pipeline.series.split import Split
from forecast_pipeline.series.windows import Windows
from forecast_pipeline.serving.blueprint import Blueprint, Card, forecaster_of
from forecast_pipeline.serving.calibration import Units
from forecast_pipeline.settings import resolve
from forecast_pipeline.stages.results import SearchResult
from forecast_pipeline.stages.step import Step
from forecast_pipeline.storage import records
from forecast_pipeline.storage.artifacts import Artifact
from forecast_pipeline.storage.project import Dataset

# An explanation lays out all rows again, and a series costs as much as so many of them.
MOST_EXPLAINED_ROWS, ROWS_PER_SERIES = 500_000, 700
EXPLAINING_SECONDS = 0.25  # rough CPU seconds of its forecasts
TEST_METRICS = ["rmse", "mae", "mape", "smape", "mase", "r2", "bias", "scaled_rmse"]


@dataclass(frozen=True)
class Issued:
    """The current forecast, the rows that it continues, and the model that made it."""

    forecast: Artifact
    rows: Artifact
    card: Card | None  # None if that version is no longer kept
    reason: str  # of the last decision on deployment


@dataclass(frozen=True)
class ReportInputs:
    dataset: Dataset
    champion: Artifact
    tested: dict[str, Artifact]  # the `test_metrics` that belong to the champion's searches
    issued: Issued | None
    backtest: Artifact | None = None

    @classmethod
    def of(cls, step: Step) -> "ReportInputs":
        champion = step.upstream["champion"]
        tested = {
            name: found
            for name in champion.summary["optimizers"]
            if (found := step.upstream.get(f"test_metrics/{name}"))
            and found.sources.items() <= champion.sources.items()
        }
        forecast = step.upstream.get("forecast")
        issued = _issued(step.dataset, champion, forecast) if forecast else None
        return cls(step.dataset, champion, tested, issued, step.upstream.get("backtest"))

    @property
    def fingerprints(self) -> list[object]:
        issued = self.issued
        return [
            self.dataset.name,
            self.dataset.source.name,
            self.champion.fingerprint,
            {name: artifact.fingerprint for name, artifact in self.tested.items()},
            issued and [issued.forecast.fingerprint, issued.rows.fingerprint, issued.reason],
            self.backtest and self.backtest.fingerprint,
        ]

    def evidence(self) -> Evidence:
        champion, summary, project = self.champion, self.champion.summary, self.dataset.project
        shaped = champion.source("windows")
        windows, spread = shaped.read("windows", Windows), shaped.read("units", Units).unit
        origins = records.read_arrays(champion.path / "origins.safetensors")["test"]

        def column(name: str) -> np.ndarray:
            with pq.ParquetFile(champion.path / "test_predictions.parquet") as file:
                return file.read([name], use_threads=False)[name].to_numpy()

        backtest = Backtest(windows, origins, error_unit(spread), column)
        # The tables travel without the page, so they carry its warning.
        label = {"perfect_weather": True} if shaped.summary["perfect_weather"] else {}
        blueprint = champion.read("blueprint", Blueprint)
        return Evidence(
            dataset=self.dataset.name,
            source=self._source(shaped, windows, backtest.series[0]),
            settings=blueprint.settings,
            backtest=backtest,
            metrics=pd.read_parquet(champion.path / "metrics.parquet").assign(**label),
            series_metrics=pd.read_parquet(champion.path / "series_metrics.parquet").assign(**label),
            weights=summary["weights"],
            intervals=pd.read_parquet(champion.path / "intervals.parquet"),
            fallback=summary["fallback"],
            coverage=summary["coverage"],
            searches=tuple(map(self._search, summary["optimizers"])),
            left_out=summary["left_out"],
            coming=self._coming(windows),
            compared_notes=tuple(compared_notes(summary)),
            names=names_of(champion),
            trial_of={own.name: own.trial for own in blueprint.members if own.trial is not None},
            replay=self._replay(),
            home=Home(project.root, changed(resolve(*project.layers(self.dataset.name)))),
        )

    def _replay(self) -> Replay | None:
        if (backtest := self.backtest) is None:
            return None
        findings, notes, rival, by = (backtest.summary[key] for key in ("findings", "notes", "rival", "by"))
        return Replay(findings, notes, rival, by, pd.read_parquet(backtest.path / "periods.parquet"))

    def _source(self, shaped: Artifact, windows: Windows, shown: int) -> Source:
        snapshot = shaped.source("scaled_splits")
        # All of the `CleanSeries` but its frame, which may be a million rows.
        series, split = records.read_json(snapshot.path / "series.json"), snapshot.read("split", Split)
        bounds = {
            "train": (0, split.train_end[shown]),
            "validation": (split.valid_start[shown], split.valid_end[shown]),
            "test": (split.test_start[shown], split.test_end[shown]),
        }
        rows = {name: windows.first[shown] + np.arange(*ends) for name, ends in bounds.items()}
        return Source(
            file="a database query" if self.dataset.settings.query else self.dataset.source.name,
            data_hash=records.read_json(snapshot.path / "origin.json")["data_hash"],
            target=series["target"],
            repairs=tuple(Repair(**repair) for repair in series["repairs"]),
            past_covariates=tuple(series["past_covariates"]),
            future_covariates=tuple(series["future_covariates"]),
            blocks={name: snapshot.summary[name] for name in bounds},
            first_series={
                name: pd.DataFrame({"ds": windows.stamps(own), "y": windows.actual[own]})
                for name, own in rows.items()
            },
            too_short=tuple(shaped.summary["too_short"]),
            untested=shaped.summary["untested"],
            perfect_weather=shaped.summary["perfect_weather"],
            little_tested=shaped.summary["little_tested"],
            open_times=tuple(series["open_times"]),
            meters=meters(series["cumulative"]),
            static_covariates=tuple(series.get("static_covariates", ())),
        )

    def _search(self, optimizer: str) -> Search:
        artifact = self.champion.source(f"search_result/{optimizer}")
        result = artifact.read("result", SearchResult)
        assert result.best is not None, "the champion admits only searches with a winner"
        tested = self.tested[optimizer].summary["repeats"] if optimizer in self.tested else []
        by_seed = {scores["seed"]: scores for scores in tested}
        repeats = [
            {"seed": repeat.seed, "validation": repeat.finalists[0].score} | by_seed.get(repeat.seed, {})
            for repeat in result.repeats
            if repeat.finalists
        ]
        return Search(
            optimizer=optimizer,
            dimensions=result.dimensions,
            trials={repeat.seed: repeat.trials for repeat in result.repeats},
            params=result.best.params,
            winner=result.best.finalists[0],
            repeats=pd.DataFrame(repeats, columns=["seed", "validation", *TEST_METRICS]).astype(
                {"mape": float}
            ),
            seconds=artifact.summary["seconds"],
            complete=artifact.summary["complete"],
            device=artifact.summary["device"],
        )

    def _coming(self, windows: Windows) -> Coming | None:
        if (issued := self.issued) is None:
            return None
        target = issued.rows.summary["target"]
        forecast_target = target_name(issued.card.blueprint.reading.target) if issued.card else target
        history = pd.read_parquet(issued.rows.path / "series.parquet", columns=["unique_id", "ds", "y"])
        frame = pd.read_parquet(issued.forecast.path / "forecast.parquet")
        continues = forecast_target == target and history["ds"].dtype == frame["ds"].dtype
        return Coming(
            frame=frame,
            history=history if continues else history[:0],
            target=str(forecast_target),
            from_champion=issued.card is not None and issued.card.champion == self.champion.fingerprint,
            deployment=issued.reason,
            fallback_reasons=issued.forecast.summary["fallback_reasons"],
            warnings=tuple(issued.forecast.summary.get("warnings", ())),
            explain=partial(self._explain, windows),
        )

    def _explain(self, windows: Windows, series: Sequence[str]) -> pd.DataFrame | None:
        """Of the first series, and as many more as are cheap. `windows` only tell what that costs."""
        from forecast_pipeline.serving.explanation import FEWEST_FORECASTS  # these need torch
        from forecast_pipeline.stages.explaining import explained_forecast

        assert self.issued is not None
        card, size = self.issued.card, self.issued.rows.summary
        if card is None or size["rows"] + ROWS_PER_SERIES * size["series"] > MOST_EXPLAINED_ROWS:
            return None
        blueprint = card.blueprint
        reading, holidays = blueprint.reading, bool(blueprint.layout.inputs.holidays)
        forecasts = 2 ** (len(reading.past_covariates + reading.future_covariates) + holidays)
        try:
            cost = 1e-4 + sum(forecaster_of(member).cost(windows) for member in blueprint.members)
            series = series[: max(1, int(EXPLAINING_SECONDS / cost / min(forecasts, FEWEST_FORECASTS)))]
            return explained_forecast(self.dataset, self.issued.forecast, series) if series else None
        except UserError:  # the model no longer runs here, which must not cost the scores their report
            return None


def names_of(champion: Artifact) -> Names:
    blueprint, networks = champion.read("blueprint", Blueprint), {}
    for optimizer in champion.summary["optimizers"]:
        best = champion.source(f"search_result/{optimizer}").read("result", SearchResult).best
        for place, finalist in enumerate(best.finalists if best else (), 1):
            networks[optimizer if place == 1 else f"{optimizer} #{place}"] = finalist.recipe.model
    present = tuple(name for name, scores in champion.summary.get("compared", {}).items() if scores)
    return Names(season_name(blueprint.layout.season, blueprint.frequency), networks, present)


def _issued(dataset: Dataset, champion: Artifact, forecast: Artifact) -> Issued:
    folder, events = dataset.versions.path(forecast.summary["model_version"]), dataset.versions.state().events
    card = records.read(folder, "model", Card) if folder.exists() else None
    explain = events and (card is None or card.champion != champion.fingerprint)
    reason = f"The last decision was: {events[-1].action}. {events[-1].reason}" if explain else ""
    return Issued(forecast, forecast.source("clean_series"), card, reason)
