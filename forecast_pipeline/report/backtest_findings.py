"""What a backtest found, in words, and what a reader must know about it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecast_pipeline.evaluation.backtest import Backtest
from forecast_pipeline.evaluation.periods import CHOSE, RIVALS, UNSEEN
from forecast_pipeline.report.comparing import difference, noise
from forecast_pipeline.report.names import Names
from forecast_pipeline.report.wording import count, listed, moment, number, percent

ENOUGH_VALUES = 30  # in a period, for its coverage to say something


@dataclass(frozen=True)
class Replayed:
    scored: Backtest
    metrics: pd.DataFrame  # best first
    periods: pd.DataFrame
    names: Names
    sole_member: str | None
    compared: list[str]
    start: str
    end: str
    chosen_until: str
    chose: np.ndarray  # for each scored value, whether it had a part in choosing the champion
    stops_early: bool  # at the end that an earlier, unfinished run had
    refits: int  # that are done
    planned: int
    asked: int | str
    due: int | None  # by the schedule
    sampled: float  # the share of the issue times that was forecast
    perfect_weather: bool
    started_trained: bool  # whether its networks start from a saved model

    @property
    def baselines(self) -> list[str]:
        """Best first, without the one that the champion is."""
        return [name for name in self.metrics["model"] if name in RIVALS and name != self.sole_member]

    @property
    def rival(self) -> str:
        return self.baselines[0]

    def findings(self) -> list[str]:
        """The first is the headline."""
        span = f"From {moment(self.start)} to {moment(self.end)}, with {count(self.refits, 'refit')}"
        best = f"the best {'other ' * (self.sole_member in RIVALS)}baseline, "
        found = [f"{span}, the champion's {self._against(self.scored, self.rival, best)}"]
        found += [
            f"The champion's {self._against(self.scored.where_given(name), name)}" for name in self.compared
        ]
        return [*found, *self._by_period(), self._coverage()]

    def notes(self) -> list[str]:
        notes = []
        if self.refits < self.planned:
            notes.append(
                f"The time limit cut the backtest short, after {self.refits} of {self.planned} refits. "
                "Run it again to continue."
            )
        elif self.stops_early:
            notes.append("This finished an earlier backtest. Run it again to add the rows that came since.")
        notes += self._choosing()
        if self.perfect_weather:
            notes.append(
                "The backtest assumes perfect weather: it used the observed values of the known-future "
                "covariates. Give `weather_file` to replay it with forecasts of them."
            )
        if self.started_trained:
            notes.append("The networks start from the model in `init_from`, which may have seen these times.")
        if isinstance(self.asked, int) and self.planned < self.asked:
            notes.append(
                f"There is room for {count(self.planned, 'refit')}, not {self.asked}: one for each cutoff."
            )
        if self.due and self.due != self.planned:
            notes.append(
                f"`retrain_cron` would train {count(self.due, 'time')} in this period, and the backtest "
                f"trains {count(self.planned, 'time')}."
            )
        if self.sampled < 1:
            notes.append(
                f"An even sample of {percent(self.sampled)} of the issue times was forecast. "
                "`test_stride = 1` forecasts them all."
            )
        return notes

    @property
    def _error(self) -> str:
        return "scaled RMSE" if len(self.scored.unit) > 1 else "RMSE"

    def _against(self, scored: Backtest, rival: str, role: str = "") -> str:
        comparison, name = scored.compare("champion", rival), self.names.in_text(rival)
        text = (
            f"{self._error} is {number(scored.rmse('champion'))}. That is {difference(comparison)} that of "
            f"{role}{name} ({number(scored.rmse(rival))}){noise(comparison)}."
        )
        return text + (f" So {'the baseline' if role else name} wins." if comparison.gain < 0 else "")

    def _by_period(self) -> list[str]:
        by, table = self._calendar()
        errors = table.pivot(index="period", columns="model", values="scaled_rmse").loc[
            table["period"].unique()
        ]
        if len(errors) < 2:
            return []
        beaten = errors[self.baselines].min(axis=1) < errors["champion"] - self.scored.rounding
        if not beaten.any():
            return [f"No baseline does better in any of the {count(len(errors), by)}."]
        named = [moment(period) if by == "refit" else period for period in errors.index[beaten]]
        return [f"A baseline wins in {beaten.sum()} of the {count(len(errors), by)}: {listed(named)}."]

    def _coverage(self) -> str:
        held = self.metrics.set_index("model").loc["champion", "coverage_80"]
        by, table = self._calendar()
        shares = table[(table["model"] == "champion") & (table["values"] >= ENOUGH_VALUES)]["coverage_80"]
        spread = f", from {shares.min():.0%} to {shares.max():.0%} by {by}" if len(shares) > 1 else ""
        return f"The champion's 80% range held {held:.1%} of the values{spread}."

    def _calendar(self) -> tuple[str, pd.DataFrame]:
        by = calendar_division(self.periods)
        return by, self.periods[self.periods["by"] == by]

    def _choosing(self) -> list[str]:
        rows = self.periods[(self.periods["by"] == "rows") & (self.periods["model"] == "champion")]
        values = dict(zip(rows["period"], rows["values"], strict=True))
        if CHOSE not in values:
            return []
        text = (
            f"{percent(values[CHOSE] / sum(values.values()))} of the values lie up to "
            f"{moment(self.chosen_until)}, in the rows that chose the champion's settings and weights, so "
            "they flatter it."
        )
        if UNSEEN not in values:
            return [text]
        counted = self.scored.counted
        later = counted.copy()
        later[counted] = ~self.chose
        unseen = replace(self.scored, column=lambda name: self.scored.forecast(name)[later], only=later)
        rival = min(self.baselines, key=unseen.rmse)
        return [
            f"{text} On the later values alone, its {self._against(unseen, rival, 'the best baseline, ')}"
        ]


def calendar_division(periods: pd.DataFrame) -> str:
    """The `by` to show: months, the years of a slow series, or else the refits."""
    return next(by for by in ("month", "year", "refit") if (periods["by"] == by).any())
