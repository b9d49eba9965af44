"""Which series and rows the page has room for, and the numbers that its interactive views show."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from forecast_pipeline.evaluation.diagnostics import laid_end_to_end
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.misses import FAILING
from forecast_pipeline.report.wording import count

# Of the page's 6 MB, the charting library takes 1.4, and the text, tables and figures stay under 1.
ROOM = 3_400_000
LISTED_SHARE = 0.6  # of it, at most, for the series' forecasts and scores
# What the page's script is given, in bytes. Numbers are in base64.
LISTED_BYTES, DETAILED_BYTES, NAME_BYTES, NUMBER_BYTES = 520, 1100, 8, 8 * 4 / 3
HISTORY_STEPS = (36, 1000)
WORST_DAYS = 5
MOST_PRESENT = 2  # of the user's own forecasts, as lines
MOST_EXPLAINED = 6


@dataclass(frozen=True)
class Catalogue:
    """A *listed* series has its scores and forecast on the page. A *detailed* one also has its past rows."""

    evidence: Evidence

    @cached_property
    def ranked(self) -> list[str]:
        """The typical series, and then by turns the largest, the weakest and those with a fallback."""
        evidence, scored = self.evidence, self.evidence.series
        coming = evidence.coming.frame["unique_id"].unique() if evidence.coming else []
        fallbacks = list(evidence.coming.fallback_reasons if evidence.coming else ())
        sound = scored[scored.index.isin(coming) & ~scored.index.isin(fallbacks)]
        by_share = (sound if len(sound) else scored).sort_values("share", kind="stable").index
        queues = [
            scored.sort_values("size", ascending=False, kind="stable").index,
            self.beaten.index,
            self.failing.index,
            fallbacks,
        ]
        turns = pd.concat([pd.Series(list(queue), dtype=object) for queue in queues]).sort_index(
            kind="stable"
        )
        return list(dict.fromkeys([by_share[(len(by_share) - 1) // 2], *turns, *coming]))

    @property
    def panel(self) -> bool:
        """New series may have come since a lone one was scored."""
        return self.evidence.panel or len(self.ranked) > 1

    @property
    def opening(self) -> str:
        return self.ranked[0]

    @cached_property
    def beaten(self) -> pd.DataFrame:
        """The series on which a simple baseline missed by less, the clearest first."""
        series = self.evidence.series
        beaten = series[(series["against_baseline"] > 0) & ~self._exact]
        return beaten.sort_values("against_baseline", ascending=False, kind="stable")

    @cached_property
    def failing(self) -> pd.DataFrame:
        """The series whose range held too little, the least first."""
        series = self.evidence.series
        return series[(series["held"] < FAILING) & ~self._exact].sort_values("held", kind="stable")

    @cached_property
    def _exact(self) -> pd.Series:
        series, backtest = self.evidence.series, self.evidence.backtest
        return series["miss"] <= backtest.rounding * backtest.unit[series["series"]]

    @cached_property
    def listed(self) -> list[str]:
        return self.ranked[: max(1, int((self._listed_bytes <= LISTED_SHARE * ROOM).sum()))]

    @cached_property
    def detailed(self) -> list[str]:
        rows = self._tested_ends["stop"] - self._tested_ends["start"]
        sizes = rows.reindex(self.listed, fill_value=0) * self._row_bytes + self._fixed_bytes
        return self.listed[: max(1, int((sizes.cumsum() <= self._room_for_details).sum()))]

    @cached_property
    def explained(self) -> list[str]:
        coming = self.evidence.coming
        issued = set(self.coming["unique_id"]) - set(coming.fallback_reasons) if coming else set()
        return [name for name in self.detailed if name in issued][:MOST_EXPLAINED]

    @cached_property
    def left_out(self) -> str:
        """In words."""
        total, listed, detailed = len(self.ranked), len(self.listed), len(self.detailed)
        sentences = []
        if detailed < total:
            sentences.append(
                f"To stay small, this page has the forecast and scores of {listed:,} of the {total:,} "
                f"series, and the test rows of {detailed:,}: the largest, the weakest and those with a "
                "fallback. The files that it links to have all."
            )
        if self._is_cut:
            sentences.append(
                f"The test has {count(len(self._tested_rows), 'row')}, of which the chart has the worst "
                f"days and the latest, {len(self.tested):,} in all. test_predictions.parquet has the rest."
            )
        return " ".join(sentences)

    @cached_property
    def numbers(self) -> list[str]:
        """The forecast's columns: itself, each range from the narrowest, and the quantiles."""
        frame = self.evidence.coming.frame if self.evidence.coming else {}
        levels = sorted((name[3:] for name in frame if name.startswith("lo_")), key=float)
        ranges = [f"{end}_{level}" for level in levels for end in ("lo", "hi")]
        return ["forecast", *ranges, *(name for name in frame if name.startswith("q_"))]

    @cached_property
    def coming(self) -> pd.DataFrame:
        assert self.evidence.coming is not None
        frame = self.evidence.coming.frame
        return frame[frame["unique_id"].isin(self.listed)]

    @cached_property
    def history(self) -> pd.DataFrame:
        """What was measured before the coming forecast."""
        assert self.evidence.coming is not None
        history = self.evidence.coming.history
        history = history[history["unique_id"].isin(self.detailed)].astype({"unique_id": str})
        if len(history):
            cutoffs = self.coming.groupby("unique_id")["cutoff"].first().reindex(history["unique_id"])
            history = history[history["ds"].array <= cutoffs.array]
        return history.groupby("unique_id").tail(self._history_steps)

    @cached_property
    def decimals(self) -> dict[str, int]:
        """By series, enough for four digits of its values and two of its range or its miss."""
        sizes = self.evidence.series[["size", "miss"]]
        if self.evidence.coming is not None:
            own = self.coming.assign(
                size=lambda f: f["forecast"].abs(), miss=lambda f: f["hi_80"] - f["lo_80"]
            )
            own = own.groupby("unique_id")[["size", "miss"]].max()
            sizes = own.where(own > 0).combine_first(sizes)
        digits = [3, 1] - np.floor(np.log10(sizes.where(sizes > 0)))
        enough = np.fmin(digits.max(axis=1), digits["size"] + 8)
        return enough.fillna(0).clip(0, 15).astype(int).to_dict()

    @cached_property
    def lines(self) -> list[str]:
        """The models that the test's view draws beside the champion."""
        return [self.evidence.rival, *self.evidence.names.present[:MOST_PRESENT]]

    @cached_property
    def tested(self) -> pd.DataFrame:
        """Per row of the test: unique_id, ds, y, lead, champion, low, high, and `line_0` and so on."""
        backtest, windows = self.evidence.backtest, self.evidence.backtest.windows
        rows = self._tested_rows
        if self._is_cut:
            days = self.evidence.misses.by_day
            worst = days["day"][(days["place"] < WORST_DAYS) & (days["series"] == windows.series_of(rows[0]))]
            # Newest first, and those of the worst days before all others.
            order = np.lexsort([-rows, ~np.isin(self.evidence.misses.day_of(rows), worst)])
            rows = np.sort(rows[order[: self._most_rows]])
        place, lead = (own[rows] for own in laid_end_to_end(backtest))
        names = {"champion": "champion", "low": "champion-lo-80", "high": "champion-hi-80"}
        names |= {f"line_{index}": name for index, name in enumerate(self.lines)}
        values = pd.DataFrame(
            {"lead": lead} | {key: backtest.column(name)[place] for key, name in names.items()}, dtype=float
        )
        values[place < 0] = np.nan
        values["y"], series = windows.actual[rows], windows.series_of(rows)
        values[np.r_[(np.diff(rows) > 1) & (np.diff(series) == 0), False]] = np.nan  # no line across a cut
        return values.assign(unique_id=np.array(windows.ids, object)[series], ds=windows.stamps(rows))

    @cached_property
    def _tested_ends(self) -> pd.DataFrame:
        backtest = self.evidence.backtest
        scored = backtest.counted.any(axis=1)
        counted, origins = backtest.counted[scored], backtest.origins[scored]
        ends = pd.DataFrame(
            {
                "start": origins + counted.argmax(axis=1),
                "stop": origins + counted.shape[1] - counted[:, ::-1].argmax(axis=1),
            }
        )
        ends = ends.groupby(backtest.series[scored]).agg({"start": "min", "stop": "max"})
        return ends.set_axis(pd.Index(backtest.windows.ids)[ends.index])

    @cached_property
    def _tested_rows(self) -> np.ndarray:
        ends = self._tested_ends[self._tested_ends.index.isin(self.detailed)]
        return np.concatenate([np.arange(start, stop) for start, stop in ends.to_numpy()])

    @property
    def _is_cut(self) -> bool:
        """Only a series that is alone can be too long: another would not have been detailed."""
        return len(self._tested_rows) > self._most_rows

    @property
    def _most_rows(self) -> int:
        return int((self._room_for_details - self._fixed_bytes) / self._row_bytes)

    @cached_property
    def single_precision(self) -> bool:
        """Whether it is enough for the past rows. It is not for a meter that has run for long."""
        windows = self.evidence.backtest.windows
        levels = np.fmax.reduceat(np.abs(windows.actual), windows.first)[self.evidence.series["series"]]
        return bool(
            ((levels < 1e4 * self.evidence.series["miss"]) | self._exact).all() and levels.max() < 1e7
        )

    @property
    def _row_bytes(self) -> float:
        return NUMBER_BYTES * (1.25 + (5 + len(self.lines)) / (1 + self.single_precision))

    @property
    def _history_steps(self) -> int:
        return int(np.clip(3 * self.evidence.backtest.windows.layout.horizon, *HISTORY_STEPS))

    @property
    def _fixed_bytes(self) -> float:
        return DETAILED_BYTES + NUMBER_BYTES * 2.25 * self._history_steps

    @property
    def _room_for_details(self) -> float:
        return max(ROOM - self._listed_bytes[len(self.listed) - 1], (1 - LISTED_SHARE) * ROOM)

    @cached_property
    def _listed_bytes(self) -> np.ndarray:
        """Of the first one, two and so on of the ranked series."""
        coming = self.evidence.coming
        steps = coming.frame["unique_id"].value_counts().reindex(self.ranked, fill_value=0) if coming else 0
        names = NAME_BYTES * np.array([len(name.encode()) for name in self.ranked])
        return np.cumsum(np.asarray(LISTED_BYTES + names + steps * NUMBER_BYTES * (1.25 + len(self.numbers))))
