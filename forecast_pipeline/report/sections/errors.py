"""Where the errors fall: by lead, by the clock and at peaks; and their bias."""

from forecast_pipeline.evaluation import diagnostics
from forecast_pipeline.report.blocks import Block, Chart, Column, Section, Table
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.figures import scores
from forecast_pipeline.report.figures.style import svg
from forecast_pipeline.report.names import capital, colour
from forecast_pipeline.report.wording import calendar_place, count, number


def section(evidence: Evidence) -> Section | None:
    backtest = evidence.backtest
    if backtest.is_exact("champion"):
        return None
    errors = {name: backtest.errors(name) for name in ("champion", evidence.rival)}
    colours = {evidence.title(name): colour(name) for name in errors}
    by_lead, by_calendar = diagnostics.by_lead(backtest, errors), diagnostics.by_calendar(backtest, errors)

    blocks: list[Block] = []
    for table in (by_lead if evidence.leads_differ else None, by_calendar):
        if table is not None:
            key = str(table.index.name)
            words = key.replace("_", " ")
            table = table.rename(columns=evidence.title).rename_axis(capital(words))
            axes = scores.profile(table, colours, words, f"RMSE ({evidence.unit_label})")
            blocks.append(
                Chart(f"error_by_{key}", svg(axes), f"Test error by {words}.", saved=table.reset_index())
            )

    axes = scores.distribution(
        diagnostics.histogram(backtest, errors["champion"]), f"forecast − measured ({evidence.unit_label})"
    )
    caption = "The champion's errors. The two outer bars also hold the largest 1%."
    blocks.append(Chart("error_distribution", svg(axes), caption))

    if search := evidence.best_search:
        errors[search.optimizer] = backtest.errors(search.optimizer)
    columns = {"model": Column("Model"), "rmse": Column("RMSE", number), "bias": Column("Bias", number)}
    columns |= {"peak_rmse": Column("RMSE at peaks", number), "peak_bias": Column("Bias at peaks", number)}
    caption = (
        f"{'Scaled errors. ' * evidence.panel}Bias is the mean of forecast less measured. Peaks are the "
        f"highest {diagnostics.PEAK_SHARE:.0%} of a series' test values; picked in hindsight, they make even "
        "a sound forecast look somewhat low."
    )
    peaks = diagnostics.at_peaks(backtest, errors)
    blocks.append(Table("peaks", peaks, caption, columns, marked="champion", titles=evidence.title))

    largest = [f"{count(by_lead['champion'].idxmax(), 'step')} ahead"] * evidence.leads_differ
    if by_calendar is not None:
        largest.append(calendar_place(str(by_calendar.index.name), by_calendar["champion"].idxmax()))
    return Section(
        "Errors", blocks, f"They are largest {', and '.join(largest)}." if largest else "Their size and bias."
    )
