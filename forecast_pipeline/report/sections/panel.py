"""A panel's series side by side: where the champion loses to a baseline, and where its range fails."""

from forecast_pipeline.report.blocks import SERIES, Block, Column, Section, Table, Text, changed, share
from forecast_pipeline.report.catalogue import Catalogue
from forecast_pipeline.report.misses import FAILING
from forecast_pipeline.report.wording import count, number

MOST_ROWS = 200


def section(catalogue: Catalogue) -> Section | None:
    if not (evidence := catalogue.evidence).panel:
        return None
    series, beaten, failing = evidence.series, catalogue.beaten, catalogue.failing
    columns = {"unique_id": SERIES, "miss": Column("Off by", number), "share": share("Off by")}
    columns |= {"baseline": Column("Its best baseline"), "against_baseline": changed("Against it")}
    columns["held"] = share("80% range held")
    named = series.assign(baseline=series["baseline"].map(evidence.title))
    weakest = named.sort_values("against_baseline", ascending=False, kind="stable")
    text = (
        f"A simple baseline misses by less than the champion on {len(beaten):,} of {len(series):,} series."
        if len(beaten)
        else "No simple baseline misses by less than the champion on any series."
    )
    text += f" The 80% range held under {FAILING:.0%} on {count(len(failing), 'series', 'series')}." * bool(
        len(failing)
    )
    caption = (
        "Every series, from where the champion does worst against a baseline. Each series' best baseline is "
        "picked in hindsight, so some win by luck."
    )
    blocks: list[Block] = [
        Text(text),
        Table("error_by_series", weakest.reset_index(), caption, columns, MOST_ROWS),
    ]
    if len(failing):
        columns = {name: columns[name] for name in ("unique_id", "held", "miss", "share")}
        blocks.append(
            Table("failing_ranges", failing.reset_index(), "Where the range fails.", columns, MOST_ROWS)
        )
    return Section(
        "Series", [*blocks, Table("series_metrics", evidence.series_metrics, "Every model by series")]
    )
