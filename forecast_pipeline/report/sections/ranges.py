"""How well the ranges held: by lead and by the clock, and every model's pinball loss."""

from forecast_pipeline.evaluation import diagnostics
from forecast_pipeline.report.blocks import Block, Chart, Column, Section, Table, share
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.figures import scores
from forecast_pipeline.report.figures.style import svg
from forecast_pipeline.report.names import capital
from forecast_pipeline.report.wording import listed, number

HELD = "{}% range held (%)"


def section(evidence: Evidence) -> Section | None:
    if evidence.backtest.is_exact("champion"):
        return None
    blocks: list[Block] = []
    if evidence.leads_differ:
        coverage = diagnostics.coverage_by_lead(evidence.backtest, list(evidence.coverage))
        caption = "How often the ranges held the measured value. Dotted lines are the aim."
        data = 100 * coverage.rename(columns=HELD.format).rename_axis("Steps ahead")
        blocks.append(Chart("coverage", svg(scores.coverage(coverage)), caption, saved=data.reset_index()))
    if len(evidence.intervals) > 1:
        blocks += _by_calendar(evidence)
    held = [f"the {level}% range held {own:.1%}" for level, own in evidence.coverage.items()]
    gist = f"Of the test values, {listed(held, len(held))}."
    return Section("Ranges", [*blocks, _quantiles(evidence)], gist)


def _by_calendar(evidence: Evidence) -> list[Block]:
    intervals, key = evidence.intervals, str(evidence.intervals.index.name)
    words = key.replace("_", " ")
    held = scores.coverage(intervals[["coverage_80"]].set_axis(["80"], axis=1))
    columns = {key: Column(capital(words)), "coverage_80": share("80% range held")}
    columns |= {"width_80": Column("Its width", number), "pinball": Column("Pinball loss", number)}
    columns["values"] = Column("Values", "{:,}".format)
    caption = f"The champion's range and pinball loss by {words}{', scaled' * evidence.panel}."
    blocks: list[Block] = [
        Chart(f"coverage_by_{key}", svg(held), f"How often the 80% range held the value, by {words}.")
    ]
    return [*blocks, Table(f"intervals_by_{key}", intervals.reset_index(), caption, columns)]


def _quantiles(evidence: Evidence) -> Table:
    metrics, time = evidence.metrics, str(evidence.intervals.index.name).replace("_", " ")
    columns = {"model": Column("Model"), "pinball": Column("Pinball loss", number)}
    columns["coverage_80"] = share("80% range held")
    if metrics["lowest_coverage_80"].notna().any() and len(evidence.intervals) > 1:
        columns["lowest_coverage_80"] = share(f"At its worst {time}")
    caption = (
        "Pinball loss scores the quantiles from 10% to 90%; lower is better. All models are calibrated alike."
    )
    ranked = metrics.dropna(subset="pinball").sort_values("pinball")
    return Table("quantile_scores", ranked, caption, columns, marked="champion", titles=evidence.title)
