"""The coming forecast: its peak, its curve, its numbers, and what it is made of."""

import pandas as pd

from forecast_pipeline.report.blocks import Block, Chart, Column, Note, Section, SeriesText, Table, Text
from forecast_pipeline.report.catalogue import Catalogue
from forecast_pipeline.report.clock import Clock
from forecast_pipeline.report.evidence import Coming
from forecast_pipeline.report.figures import timelines
from forecast_pipeline.report.figures.style import svg
from forecast_pipeline.report.wording import fixed, listed, number

TITLE = "Coming forecast"
WHY = "Why this forecast"
HOW = Note(
    "`forecast-pipeline explain DATASET` gives the parts of every step; `--series NAME` picks a series."
)
MOST_CELLS = 4000
PARTS = {
    "typical_course": "The typical course",
    "recent_readings": "Recent readings",
    "other_covariates": "Other inputs",
    "holidays": "Holidays",
}
MOST_PARTS = 12


def section(catalogue: Catalogue) -> Section:
    if (coming := catalogue.evidence.coming) is None:
        return Section(
            TITLE, [Note("No forecast has been issued yet. It appears here once `forecast` is materialized.")]
        )
    clock, opening = Clock(pd.Index(coming.frame["ds"])), catalogue.opening
    frame = coming.frame.assign(time=clock.texts())
    shown = frame.loc[catalogue.coming.index]
    own = shown[shown["unique_id"] == opening]
    # A deployed model may know none of the series that are scored.
    drawn = own if len(own) else frame[frame["unique_id"] == frame["unique_id"].iloc[0]]
    name = drawn["unique_id"].iloc[0]
    axes = timelines.forecast(catalogue.history[catalogue.history["unique_id"] == name], drawn, coming.target)
    issued = f"Issued {frame['issued_at'].iloc[0]:%Y-%m-%d %H:%M} UTC"
    caption = f"{issued} by model version {frame['model_version'].iloc[0]}."

    decimals = catalogue.decimals[opening]
    columns = {"time": Column("Time" if clock.timed else "Row")}
    columns |= {key: Column(_title(key), lambda value: fixed(value, decimals)) for key in catalogue.numbers}
    table = Table(
        "forecast",
        frame.astype({"unique_id": "category", "time": "category"}),  # far quicker to save
        f"The forecast of {coming.target}. What is measured should fall in the 80% range 8 times in 10.",
        columns,
        MOST_CELLS // len(columns),
        marked=own["time"][own["forecast"].idxmax()] if len(own) > 1 else None,
        by_series=True,
        savable=True,
        panel=catalogue.panel,
    )
    fallbacks = {name: f"This is a fallback: {why}." for name, why in coming.fallback_reasons.items()}
    return Section(
        TITLE,
        [
            *_warnings(coming, table.panel),
            SeriesText("fallback", fallbacks, warning=True),
            SeriesText("peak", _peaks(catalogue, shown, clock.preposition)),
            Chart("forecast", svg(axes), caption, wide=True, series=name, view="coming"),
            table,
        ],
    )


def _title(column: str) -> str:
    kind, _, level = column.partition("_")
    if kind == "q":
        return f"{100 * float(level):g}% quantile"
    return {"forecast": "Forecast", "lo": f"{level}% range from", "hi": f"{level}% range to"}[kind]


def _peaks(catalogue: Catalogue, frame: pd.DataFrame, at: str) -> dict[str, str]:
    grouped = frame.groupby("unique_id", sort=False)["forecast"]
    ends = (
        frame.loc[places, ["unique_id", "time", "forecast", "lo_80", "hi_80"]].itertuples(index=False)
        for places in (grouped.idxmax(), grouped.idxmin())
    )
    texts = dict.fromkeys(catalogue.listed, "This series has no coming forecast.")
    for peak, low, mean, steps in zip(*ends, grouped.mean(), grouped.size(), strict=True):
        top, below, above, bottom, mean = (
            fixed(value, catalogue.decimals[peak.unique_id])
            for value in (peak.forecast, peak.lo_80, peak.hi_80, low.forecast, mean)
        )
        span = f"(80% range: {below} to {above})"
        if steps == 1:
            texts[peak.unique_id] = f"The forecast is {top} {at} {peak.time} {span}."
        elif top == bottom:
            texts[peak.unique_id] = f"The forecast stays at {top} for all {steps:,} steps."
        else:
            texts[peak.unique_id] = (
                f"The peak is {top} {at} {peak.time} {span}. The lowest is {bottom} {at} {low.time}, "
                f"and the {steps:,} steps average {mean}."
            )
    return texts


def _warnings(coming: Coming, panel: bool) -> list[Text]:
    texts = []
    if not coming.from_champion:
        texts.append(
            "This forecast is from the deployed model, which is not the champion that this page scores. "
            + coming.deployment
        )
    for reason in dict.fromkeys(coming.fallback_reasons.values()) if panel else ():
        names = [name for name, own in coming.fallback_reasons.items() if own == reason]
        texts.append(f"The forecast is a fallback for {listed(names)}: {reason}.")
    return [Text(text, warning=True) for text in texts]


def explanation(catalogue: Catalogue) -> Section | None:
    if (coming := catalogue.evidence.coming) is None or not catalogue.explained:
        return None
    if (frame := coming.explain(catalogue.explained)) is None:
        return Section(WHY, [HOW], "Its parts are not on this page, but a command gives them.")
    names = list(frame["unique_id"].unique())
    texts = dict.fromkeys(catalogue.listed, "Not on this page for this series.") | dict.fromkeys(
        set(coming.fallback_reasons) & set(catalogue.listed), "A fallback has no parts."
    )
    tables = []
    for name, own in frame.groupby("unique_id", sort=False):
        parts = own[own.columns[3:]]
        table = parts.agg(["mean", "min", "max"]).T.assign(peak=parts.loc[own["forecast"].idxmax()])
        inputs = table[1:].sort_values("peak", key=abs, ascending=False, kind="stable")
        table = pd.concat([table[:1], inputs]).rename(index=PARTS).rename_axis("part").reset_index()
        tables.append(table.assign(unique_id=name))
        texts[name] = _why(table, catalogue.decimals[name])
    columns = {"part": Column("Part"), "peak": Column("At the peak", number)}
    columns |= {"mean": Column("On average", number), "min": Column("Lowest", number)}
    columns |= {"max": Column("Highest", number)}
    caption = (
        "The parts add up to the forecast. Each is what changes when an input's real values take the place "
        "of its typical ones, so it describes the model, and is no proof of a cause."
    )
    panel = catalogue.panel
    blocks: list[Block] = [
        SeriesText("why", texts),
        Table("explanation", pd.concat(tables), caption, columns, MOST_PARTS, by_series=True, panel=panel),
    ]
    gist = f"What the inputs add to the typical course, for {listed(names, 3)}." if panel else texts[names[0]]
    return Section(WHY, [*blocks[not panel :], HOW], gist)


def _why(table: pd.DataFrame, decimals: int) -> str:
    """The typical course is the first row."""
    text = f"At the peak, the typical course gives {fixed(table['peak'][0], decimals)}"
    effects = [
        f"{'+' * (part.peak > 0)}{fixed(part.peak, decimals)} from "
        + (part.part.lower() if part.part in PARTS.values() else part.part)
        for part in table[1:4].itertuples()
        if round(part.peak, decimals)
    ]
    return f"{text}, with {listed(effects)}." if effects else f"{text}, and nothing else changes it."
