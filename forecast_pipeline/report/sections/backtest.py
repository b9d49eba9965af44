"""The backtest, if one has been made of this champion."""

from forecast_pipeline.report.blocks import Block, Column, Note, Section, Table, Text, changed, share
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.misses import against
from forecast_pipeline.report.names import capital
from forecast_pipeline.report.wording import number

MOST_PERIODS = 120


def section(evidence: Evidence) -> Section | None:
    if (replay := evidence.replay) is None:
        return None
    periods = replay.periods[replay.periods["by"] == replay.by]
    table = periods[periods["model"] == "champion"].set_index("period")
    table["rival"] = periods[periods["model"] == replay.rival].set_index("period")["scaled_rmse"]
    table["change"] = against(table["scaled_rmse"], table["rival"])
    table["chose"] = table["chose_champion"].map({True: "yes", False: "no"})
    error = capital(evidence.error_name)
    columns = {"period": Column(capital(replay.by))}
    columns |= {} if evidence.panel else {"mae": Column("Off by", number)}
    columns |= {
        "scaled_rmse": Column(error, number),
        "rival": Column(f"Baseline's {evidence.error_name}", number),
    }
    columns |= {"change": changed("Against it"), "coverage_80": share("80% range held")}
    if table["chose_champion"].any():
        columns["chose"] = Column("Chosen on these rows")
    caption = f"The champion, refitted as time went on. The baseline is {evidence.in_text(replay.rival)}."
    blocks: list[Block] = [
        Text(" ".join(replay.findings)),
        *(Note(note, warning=True) for note in replay.notes),
        Table("backtest", table.reset_index(), caption, columns, MOST_PERIODS),
    ]
    return Section("Backtest", blocks)
