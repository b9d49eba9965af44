"""The rows, their repairs and their split."""

from dataclasses import asdict

import pandas as pd

from forecast_pipeline.report.blocks import Block, Chart, Column, Section, Table, Text
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.figures import timelines
from forecast_pipeline.report.figures.style import svg
from forecast_pipeline.report.wording import count, listed, moment

USES = {"train": "Fitting the models", "validation": "Every choice", "test": "The scores on this page"}


def section(evidence: Evidence) -> Section:
    source = evidence.source
    first = evidence.backtest.windows.ids[evidence.backtest.series[0]]
    caption = f"Series {first}. Each series is split by its own length." if evidence.panel else "The split."
    split = pd.DataFrame(
        [{"block": name, **block, "use": USES[name]} for name, block in source.blocks.items()]
    )
    columns = {"block": Column("Block"), "use": Column("Used for"), "rows": Column("Rows", "{:,}".format)}
    columns |= {"start": Column("From", moment), "end": Column("To", moment)}
    refit = "were" if evidence.settings.get("refit", True) else "were not"
    found: list[Block] = [
        Chart(
            "split",
            svg(timelines.series(source.first_series, source.target)),
            caption,
            wide=True,
            series=first,
        ),
        Table(
            "split",
            split,
            f"Before the test, models {refit} refitted with the validation rows added.",
            columns,
        ),
    ]
    for kind, names in (
        ("up to the cutoff", source.past_covariates),
        ("in advance", source.future_covariates),
        ("for each series", source.static_covariates),
    ):
        if names:
            found.append(Text(f"Inputs known {kind}: {listed(names, 20)}."))
    if source.open_times:
        found.append(Text(f"Open times, the only ones that count as steps: {', '.join(source.open_times)}."))
    if source.meters:
        found.append(Text(f"Cumulative: {source.meters}."))
    if source.too_short:
        text = f"Too short to be trained on or scored: {listed(source.too_short, 20)}."
        found += [
            Text(text, warning=True),
            Table("too_short", pd.DataFrame({"Series": source.too_short}), "All that are too short"),
        ]
    gist = f"{count(sum(block['rows'] for block in source.blocks.values()), 'row')}."
    inputs = (*source.past_covariates, *source.future_covariates, *source.static_covariates)
    gist += f" Inputs: {listed(inputs, 3)}." * bool(inputs)
    gist += " Only its open times count." * bool(source.open_times) + " Cumulative." * bool(source.meters)
    if not source.repairs:
        return Section("Data", found, f"{gist} No repairs.")
    columns = {"kind": Column("Repair"), "count": Column("Count", "{:,}".format), "detail": Column("Detail")}
    repairs = pd.DataFrame([asdict(repair) for repair in source.repairs])
    found.append(Table("repairs", repairs, "A value that was not measured is never scored.", columns))
    return Section("Data", found, f"{gist} {count(int(repairs['count'].sum()), 'repair')}.")
