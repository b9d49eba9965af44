"""Where the errors fall: by lead, by the clock, at peaks and by series; their bias, and the intervals."""

from forecast_pipeline.evaluation import diagnostics
from forecast_pipeline.report.blocks import Block, Chart, Column, Table, Text
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.figures import scores
from forecast_pipeline.report.figures.style import ROLE_COLOURS, svg
from forecast_pipeline.report.wording import change, listed, number

COVERAGE_MISS = 0.08
SERIES_SHOWN = 10


def blocks(evidence: Evidence) -> list[Block]:
    backtest = evidence.backtest
    if backtest.is_exact("champion"):
        return []
    search = evidence.best_search
    models = ["champion", evidence.rival, *([search.optimizer] if search else [])]
    errors = {name: backtest.errors(name) for name in models}
    colours = {name: ROLE_COLOURS[evidence.role(name)] for name in models}

    found: list[Block] = []
    for table in (diagnostics.by_lead(backtest, errors), diagnostics.by_calendar(backtest, errors)):
        if table is not None and len(table) > 1:
            key = str(table.index.name)
            name, words = f"error_by_{key}", key.replace("_", " ")
            axes = scores.profile(table, colours, words, f"RMSE ({evidence.unit_label})")
            found += [Chart(name, svg(axes), f"Test error by {words}."), Table(name, table.reset_index())]

    axes = scores.distribution(
        diagnostics.histogram(backtest, errors["champion"]), f"forecast − measured ({evidence.unit_label})"
    )
    caption = "The champion's errors. The two outer bars also hold the largest 1%."
    found.append(Chart("error_distribution", svg(axes), caption))
    coverage = diagnostics.coverage_by_lead(backtest, list(evidence.coverage))
    if len(coverage) > 1:
        caption = "How often the intervals held the measured value. Dotted lines are the aim."
        found.append(Chart("coverage", svg(scores.coverage(coverage)), caption))
    if len(intervals := evidence.intervals) > 1:
        key = str(intervals.index.name)
        words = key.replace("_", " ")
        held = scores.coverage(intervals[["coverage_80"]].set_axis(["80"], axis=1))
        lines = {"80% interval's width": ROLE_COLOURS["champion"], "pinball loss": ROLE_COLOURS["baseline"]}
        widths = scores.profile(
            intervals[["width_80", "pinball"]].set_axis([*lines], axis=1), lines, words, evidence.unit_label
        )
        found += [
            Chart(f"coverage_by_{key}", svg(held), f"How often the 80% interval held the value, by {words}."),
            Chart(
                f"width_by_{key}", svg(widths), f"The interval's mean width and the pinball loss, by {words}."
            ),
            Table(f"intervals_by_{key}", intervals.reset_index()),
        ]
    found += [Table("coverage", coverage.reset_index()), _coverage(evidence)]

    columns = {"model": Column("Model"), "rmse": Column("RMSE", number), "bias": Column("Bias", number)}
    columns |= {"peak_rmse": Column("RMSE at peaks", number), "peak_bias": Column("Bias at peaks", number)}
    caption = (
        f"{'Scaled errors. ' * evidence.panel}Bias is the mean of forecast less measured. Peaks are the "
        f"highest {diagnostics.PEAK_SHARE:.0%} of a series' test values; picked in hindsight, they make even "
        "a sound forecast look somewhat low."
    )
    return [
        *found,
        Table("peaks", diagnostics.at_peaks(backtest, errors), caption, columns, marked="champion"),
    ]


def per_series(evidence: Evidence) -> list[Block]:
    if not evidence.panel:
        return []
    rival, metrics = evidence.rival, evidence.series_metrics
    rivals = metrics[metrics["model"] == rival].set_index("unique_id")["scaled_rmse"]
    table = metrics[metrics["model"] == "champion"].drop(columns="model")
    table = table.assign(rival_scaled_rmse=table["unique_id"].map(rivals), rival=rival)
    table["change"] = table["scaled_rmse"] / table["rival_scaled_rmse"] - 1
    table = table.sort_values("scaled_rmse", ascending=False, kind="stable")
    axes = scores.per_series(table["scaled_rmse"].to_numpy(), table["rival_scaled_rmse"].to_numpy(), rival)
    wins = int((table["change"] < 0).sum())
    columns = {
        "unique_id": Column("Series"),
        "scaled_rmse": Column("Scaled RMSE", number),
        "rmse": Column("RMSE", number),
        "mase": Column("MASE", "{:,.3f}".format),
        "bias": Column("Bias", number),
        "change": Column(f"Against {rival}", change),
    }
    caption = (
        f"The champion is better than `{rival}` on {wins:,} of {len(table):,} series: those below the line."
    )
    return [
        Chart("error_by_series", svg(axes), caption),
        Table("error_by_series", table, "The champion's test scores, worst first.", columns, SERIES_SHOWN),
        Table("series_metrics", metrics),
    ]


def _coverage(evidence: Evidence) -> Text:
    held = [f"the {level}% interval held {share:.1%}" for level, share in evidence.coverage.items()]
    text = f"Of the test values, {listed(held, len(held))}."
    miss = evidence.coverage["80"] - 0.8
    if abs(miss) > COVERAGE_MISS:
        text += f" The intervals were too {'wide' if miss > 0 else 'narrow'} on these rows."
    return Text(text, warning=miss < -COVERAGE_MISS)
