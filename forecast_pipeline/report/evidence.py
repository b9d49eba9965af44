"""Everything that a report is written from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from forecast_pipeline.evaluation.backtest import Backtest
from forecast_pipeline.evaluation.searches import trial_table
from forecast_pipeline.report.misses import Misses, against
from forecast_pipeline.report.names import HAND_SET, Names
from forecast_pipeline.report.wording import label
from forecast_pipeline.search.confirm import Finalist
from forecast_pipeline.search.loop import Trial
from forecast_pipeline.search.space import Dimension, Params
from forecast_pipeline.series.clean_series import Repair

Role = Literal["champion", "baseline", "tuned", "pretrained", "trees", "blend", "hand-set", "yours"]


@dataclass(frozen=True)
class Search:
    """An optimizer whose results count."""

    optimizer: str
    dimensions: Mapping[str, Dimension]
    trials: Mapping[int, tuple[Trial, ...]]  # by the seed of each repeat
    params: Params  # of the winner
    winner: Finalist
    repeats: pd.DataFrame  # per repeat with a winner: seed, validation, and the test metrics
    seconds: float  # of its trials and confirmations: the cost that the leaderboard and Dagster show
    complete: bool
    device: str


@dataclass(frozen=True)
class Coming:
    """The forecast of the deployed model."""

    frame: pd.DataFrame  # laid out as `forecast.csv`
    history: pd.DataFrame  # unique_id, ds and y
    target: str
    from_champion: bool
    deployment: str  # why that model is the deployed one
    fallback_reasons: Mapping[str, str]
    warnings: tuple[str, ...]  # about its inputs
    explain: Callable[[Sequence[str]], pd.DataFrame | None]  # its parts in these series, if they can be had


@dataclass(frozen=True)
class Replay:
    """What a backtest found."""

    findings: Sequence[str]
    notes: Sequence[str]
    rival: str
    by: str  # the kind of period to show
    periods: pd.DataFrame


@dataclass(frozen=True)
class Home:
    """Where the dataset is run from."""

    root: Path
    stored: Mapping[str, Any]  # the settings that its TOML changes


@dataclass(frozen=True)
class Source:
    """The rows that the run was tuned and tested on."""

    file: str  # its name, without a folder; or what stands for it
    data_hash: str
    target: str
    repairs: tuple[Repair, ...]
    past_covariates: tuple[str, ...]
    future_covariates: tuple[str, ...]
    blocks: Mapping[str, Mapping[str, Any]]  # rows, start and end of train, validation and test
    first_series: Mapping[str, pd.DataFrame]  # ds and y of the same blocks, for the first series scored
    too_short: tuple[str, ...]
    untested: int  # the other series that have no test rows
    perfect_weather: bool
    little_tested: str | None = None
    open_times: tuple[str, ...] = ()
    meters: str = ""
    static_covariates: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evidence:
    dataset: str
    source: Source
    settings: Mapping[str, Any]  # those that differ from the defaults
    backtest: Backtest
    metrics: pd.DataFrame  # the leaderboard, best first
    series_metrics: pd.DataFrame
    weights: Mapping[str, float]
    intervals: pd.DataFrame  # the champion's, by the time of day, the weekday or the month
    fallback: str
    coverage: Mapping[str, float]  # by level
    searches: tuple[Search, ...]
    left_out: Mapping[str, str]
    coming: Coming | None
    names: Names
    compared_notes: tuple[str, ...]  # about the user's own forecasts
    trial_of: Mapping[str, int]  # by member, the number of the trial that found it
    replay: Replay | None
    home: Home

    def title(self, model: str) -> str:
        return self.names.title(model)

    def in_text(self, model: str) -> str:
        return self.names.in_text(model)

    @property
    def panel(self) -> bool:
        return len(self.backtest.windows.ids) > 1

    @property
    def leads_differ(self) -> bool:
        """Whether the lead tells anything. Day-ahead, it is only the time of day again."""
        layout = self.backtest.windows.layout
        return layout.horizon > 1 and not layout.inputs.issue_time

    @property
    def unit_label(self) -> str:
        """What errors are measured in, for an axis."""
        return "scaled" if self.panel else label(self.source.target)

    @property
    def fitness_label(self) -> str:
        fitness = self.settings.get("fitness", "rmse")
        return f"{fitness.upper()} ({'%' if fitness == 'mape' else self.unit_label})"

    @property
    def error_name(self) -> str:
        return "scaled RMSE" if self.panel else "RMSE"

    @cached_property
    def scores(self) -> pd.DataFrame:
        return self.metrics.set_index("model")

    def role(self, model: str) -> Role:
        """Also of a champion's member, such as `gwo #2`."""
        if model == "champion":
            return "champion"
        if model in self.names.present:
            return "yours"
        if model.partition(" #")[0] in [search.optimizer for search in self.searches]:
            return "tuned"
        roles: dict[str, Role] = {"chronos": "pretrained", "trees": "trees", "exported": "blend"}
        return "hand-set" if model.startswith(HAND_SET) else roles.get(model, "baseline")

    @property
    def own_models(self) -> list[str]:
        """Best first, without the user's forecasts."""
        return [name for name in self.scores.index if self.role(name) != "yours"]

    @property
    def sole_member(self) -> str | None:
        return next(iter(self.weights)) if len(self.weights) == 1 else None

    @property
    def rival(self) -> str:
        """The hardest baseline to beat: the best on the test rows, unless the champion is that one itself."""
        return next(m for m in self.scores.index if self.role(m) == "baseline" and m != self.sole_member)

    @property
    def repeating(self) -> str:
        """The baseline that readers know: the last season, or the last value where there is no season."""
        return "seasonal_naive" if self.backtest.windows.layout.season > 1 else "naive"

    @cached_property
    def misses(self) -> Misses:
        return Misses(self.backtest)

    @cached_property
    def series(self) -> pd.DataFrame:
        """The champion on each scored series, by its id: `Misses.by_series`, and against the baselines."""
        table = self.misses.by_series.reset_index()
        table.index = pd.Index(self.backtest.windows.ids, name="unique_id")[table["series"]]
        misses = self.series_metrics.pivot(index="unique_id", columns="model", values="mae").loc[table.index]
        baselines = misses[[name for name in misses if self.role(name) == "baseline"]]
        return table.assign(
            against_repeating=against(misses["champion"], misses[self.repeating]),
            baseline=baselines.idxmin(axis=1),
            against_baseline=against(misses["champion"], baselines.min(axis=1)),
        )

    @property
    def best_search(self) -> Search | None:
        """By validation score."""
        return min(self.searches, key=lambda search: search.winner.score, default=None)

    @cached_property
    def trials(self) -> pd.DataFrame:
        return trial_table((s.optimizer, seed, own) for s in self.searches for seed, own in s.trials.items())
