"""The coming forecast."""

from forecast_pipeline.report.blocks import Block, Chart, Column, Table, Text
from forecast_pipeline.report.evidence import Coming, Evidence
from forecast_pipeline.report.figures import timelines
from forecast_pipeline.report.figures.style import HALF, WIDE, svg
from forecast_pipeline.report.wording import count, listed, moment, number

SERIES_SHOWN = 4
FEW_STEPS = 6


def blocks(evidence: Evidence) -> list[Block]:
    if (coming := evidence.coming) is None:
        return [Text("No forecast has been issued yet. It appears here once `forecast` is materialized.")]
    frame = coming.frame
    names = frame.sort_values("fallback", kind="stable")["unique_id"].unique()
    version = frame["model_version"].iloc[0]
    issued = f"Issued {frame['issued_at'].iloc[0]:%Y-%m-%d %H:%M} UTC; `forecast.csv` has the newest values."
    found: list[Block] = [*_warnings(coming)]
    for index, name in enumerate(names[:SERIES_SHOWN], 1):
        own, lone = frame[frame["unique_id"] == name], len(names) == 1
        history = coming.history[coming.history["unique_id"] == name]
        small = svg(timelines.forecast(history, own, coming.target, HALF))
        caption = f"{count(len(own), 'step')} from {moment(own['ds'].iloc[0])}"
        caption += f", by model version {version}." if not own["fallback"].iloc[0] else ", by the fallback."
        if lone:
            wide = svg(timelines.forecast(history, own, coming.target, WIDE))
            caption += f" {issued}"
            found.append(Chart("forecast", wide, caption, wide=True, narrow=small))
        else:
            found.append(Chart(f"forecast_{index}", small, f"{name}: {caption}"))
    if len(names) > 1:
        found.append(Text(f"These are {min(SERIES_SHOWN, len(names))} of {len(names):,} series. {issued}"))
    if len(frame) <= FEW_STEPS and len(names) == 1:
        columns = {"ds": Column("Time", moment), "forecast": Column("Forecast", number)}
        columns |= {"lo_80": Column("80% from", number), "hi_80": Column("to", number)}
        found.append(Table("forecast", frame[list(columns)], "", columns))
    return found


def _warnings(coming: Coming) -> list[Text]:
    texts = []
    if not coming.from_champion:
        texts.append(
            "This forecast is from the deployed model, which is not the champion that this page scores. "
            + coming.deployment
        )
    for reason in dict.fromkeys(coming.fallback_reasons.values()):
        names = [name for name, own in coming.fallback_reasons.items() if own == reason]
        texts.append(f"The forecast is a fallback for {listed(names)}: {reason}.")
    return [Text(text, warning=True) for text in texts]
