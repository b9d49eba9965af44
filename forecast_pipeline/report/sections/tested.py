"""Test forecasts against what happened, and the worst days."""

import numpy as np
import pandas as pd

from forecast_pipeline.evaluation.diagnostics import lags_its_input
from forecast_pipeline.report.blocks import Block, Chart, Column, Section, SeriesText, Table, Text, share
from forecast_pipeline.report.catalogue import WORST_DAYS, Catalogue
from forecast_pipeline.report.clock import Clock
from forecast_pipeline.report.figures import timelines
from forecast_pipeline.report.figures.style import svg
from forecast_pipeline.report.misses import FAILING
from forecast_pipeline.report.wording import count, less_or_more, moment, number, percent
from forecast_pipeline.series.calendar import DAY, step_length


def section(catalogue: Catalogue) -> Section:
    evidence = catalogue.evidence
    backtest, rows = evidence.backtest, evidence.source.blocks["test"]
    blocks: list[Block] = [SeriesText("scores", _scores(catalogue))] if evidence.panel else []
    if evidence.panel:
        blocks.append(SeriesText("weakness", _weaknesses(catalogue), warning=True))
    if lags_its_input(backtest):
        blocks.append(
            Text(
                "The forecast mostly lags its input: it stays far nearer to the last value seen than to what "
                "then happened. The lines below may look close, but so would a shifted copy of the data. "
                "Judge it against repeating the last value, not by eye or by R².",
                warning=True,
            )
        )
    caption = (
        f"{count(len(backtest.origins), 'forecast')} were scored between {moment(rows['start'])} and "
        f"{moment(rows['end'])}, on rows that no model was trained on and no choice was made on. "
        "Here some are laid end to end, so that every lead time shows."
    )
    tested = catalogue.tested[catalogue.tested["unique_id"] == catalogue.opening]
    latest = tested.tail(evidence.misses.span).rename(columns={"line_0": evidence.rival})
    axes = timelines.stretch(latest, evidence.rival, evidence.source.target, evidence.in_text(evidence.rival))
    blocks.append(Chart("test", svg(axes), caption, wide=True, series=catalogue.opening, view="tested"))
    if not backtest.is_exact("champion"):
        blocks.append(_worst_days(catalogue))
    return Section("On the test rows", blocks)


def _worst_days(catalogue: Catalogue) -> Table:
    evidence = catalogue.evidence
    windows, misses = evidence.backtest.windows, evidence.misses
    days = misses.by_day[misses.by_day["place"] < WORST_DAYS]
    if windows.frequency is None:
        starts, title = days["day"], "Worst rows"
        labels = [f"{start:,} to {start + misses.day_length - 1:,}" for start in starts]
    else:
        clock, title = Clock(pd.DatetimeIndex(days["day"].to_numpy().view("M8[us]"))), "Worst dates"
        starts, labels = clock.x, list(clock.texts())
    days = days.assign(unique_id=np.array(windows.ids, object)[days["series"]], start=starts, label=labels)
    columns = {"label": Column(title, picks="day")}
    if windows.frequency is not None and step_length(windows.frequency) < 7 * DAY:
        days["weekday"], columns["weekday"] = clock.times.day_name().str[:3], Column("Weekday")
    columns |= {"miss": Column("Off by", number), "share": share("Off by"), "bias": Column("Bias", number)}
    columns["held"] = share("80% range held")
    caption = (
        "Ranked by the average miss of all their forecasts, of which the chart shows one for each time. "
        "A bias above 0 means that they were too high."
    )
    return Table("worst_days", days, caption, columns, by_series=True, panel=evidence.panel)


def _scores(catalogue: Catalogue) -> dict[str, str]:
    evidence, detailed = catalogue.evidence, set(catalogue.detailed)
    texts = dict.fromkeys(
        catalogue.listed, "This series was not scored: it has too few rows in the test period."
    )
    repeating = evidence.in_text(evidence.repeating)
    for own in evidence.series[evidence.series.index.isin(catalogue.listed)].itertuples():
        size = "" if pd.isna(own.share) else f", or {percent(own.share)}"
        texts[own.Index] = (
            f"This series was off by {number(own.miss, 3)} on average{size}: "
            f"{less_or_more(own.against_repeating)} {repeating}. Its 80% range held {own.held:.0%}."
            + " Its test rows are not on this page."
            * (own.Index not in detailed)
        )
    return texts


def _weaknesses(catalogue: Catalogue) -> dict[str, str]:
    texts = {
        own.Index: f"Here the champion missed by {less_or_more(own.against_baseline)} "
        f"{catalogue.evidence.in_text(own.baseline)}. "
        for own in catalogue.beaten.itertuples()
    }
    for name in catalogue.failing.index:
        texts[name] = f"{texts.get(name, '')}Its range is too narrow: it held under {FAILING:.0%}."
    return texts
