"""Every model's test scores and cost, the champion's members, and the ablation."""

import math

import pandas as pd

from forecast_pipeline.evaluation.backtest import Comparison
from forecast_pipeline.report.blocks import Block, Chart, Column, Table, Text
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.figures import scores
from forecast_pipeline.report.figures.style import ROLE_COLOURS, WIDE, svg
from forecast_pipeline.report.names import HAND_SET
from forecast_pipeline.report.wording import change, duration, listed, number, p_value

P = Column("p", p_value)
MEANINGS = {
    "trees": "gradient-boosted trees",
    "chronos": "a pretrained model",
    "ets": "exponential smoothing",
    "theta": "the theta method",
    "exported": "the best blend that an ONNX file can hold",
}


def blocks(evidence: Evidence) -> list[Block]:
    models = evidence.metrics["model"]
    against = pd.DataFrame([_measured(evidence.backtest.compare(name, "champion")) for name in models])
    table = pd.concat([evidence.metrics, against], axis=1).assign(role=models.map(evidence.role))
    table.loc[models == "champion", "change"] = math.nan
    columns = {"model": Column("Model"), "role": Column("Kind")}
    columns |= {"scaled_rmse": Column("Scaled RMSE", number)} if evidence.panel else {}
    columns |= {
        "rmse": Column("RMSE", number),
        "mae": Column("MAE", number),
        "mape": Column("MAPE\xa0%", "{:,.2f}".format),
        "smape": Column("sMAPE\xa0%", "{:.2f}".format),
        "mase": Column("MASE", "{:,.3f}".format),
        "r2": Column("R²", lambda value: f"{value:,.3f}".replace("-", "−")),
        "change": Column("Against champion", change),
        "p": P,
        "seconds": Column("Training", duration),
    }
    colours = [ROLE_COLOURS[role] for role in table["role"]]
    chart = scores.bars(evidence.scores["scaled_rmse"], colours, f"test RMSE ({evidence.unit_label})", WIDE)
    weights = [
        f"{name} {weight:.0%}" for name, weight in sorted(evidence.weights.items(), key=lambda w: -w[1])
    ]
    return [
        Chart("leaderboard", svg(chart), "Test error of every model, coloured by its kind.", wide=True),
        Table("leaderboard", table, _caption(evidence), columns, marked="champion"),
        Text(
            f"The champion's weights, from validation rows alone: {listed(weights, len(weights))}. "
            + ("`#2` is an optimizer's runner-up. " if any("#" in name for name in evidence.weights) else "")
            + f"Where a series is too short or has an outage, `{evidence.fallback}` stands in."
        ),
        Text(
            "`naive` (persistence) repeats the last value, `seasonal_naive` repeats the last season, and "
            "`linear` is a ridge regression. An optimizer's name stands for the network that it tuned."
            + "".join(
                f" `{name}` is {text}." for name, text in MEANINGS.items() if name in evidence.scores.index
            )
        ),
        _quantiles(evidence),
        Table("weights", pd.DataFrame(evidence.weights.items(), columns=["member", "weight"])),
    ]


def _quantiles(evidence: Evidence) -> Table:
    share, time = "{:.1%}".format, str(evidence.intervals.index.name).replace("_", " ")
    columns = {
        "model": Column("Model"),
        "pinball": Column("Pinball", number),
        "coverage_80": Column("80% interval held", share),
    }
    if evidence.metrics["lowest_coverage_80"].notna().any() and len(evidence.intervals) > 1:
        columns["lowest_coverage_80"] = Column(f"At its worst {time}", share)
    caption = (
        "Pinball loss scores the quantiles from 10% to 90%; lower is better. All models are calibrated alike."
    )
    return Table(
        "quantile_scores",
        evidence.metrics[[*columns]].sort_values("pinball"),
        caption,
        columns,
        marked="champion",
    )


def ablation(evidence: Evidence) -> list[Block]:
    """Each step changes one thing: the structure, or the tuning."""
    present = set(evidence.scores.index)
    if not any(name.startswith(HAND_SET) for name in present):
        return []
    lstm, bilstm, transformer, hybrid = (
        HAND_SET + name for name in ("lstm", "bilstm", "transformer", "transformer_bilstm")
    )
    steps = [
        ("A network instead of the linear model", lstm, "linear"),
        ("A Transformer-BiLSTM before the head", hybrid, HAND_SET + "mlp"),
        ("Reading in both directions", bilstm, lstm),
        ("A Transformer before the BiLSTM", hybrid, bilstm),
        ("A BiLSTM after the Transformer", hybrid, transformer),
    ]
    for search in evidence.searches:
        same = HAND_SET + search.winner.recipe.model
        what = "Tuning" if same in present else "Another structure, tuned"
        steps.append((f"{what} by {search.optimizer}", search.optimizer, same if same in present else hybrid))
    rows = [
        {"step": step, "from": rival, "to": model}
        | {"error_from": evidence.backtest.rmse(rival), "error_to": evidence.backtest.rmse(model)}
        | _measured(evidence.backtest.compare(model, rival))
        for step, model, rival in steps
        if {model, rival} <= present
    ]
    columns = {"step": Column("Step"), "from": Column("From"), "to": Column("To")}
    columns |= {"error_from": Column("Before", number), "error_to": Column("After", number)}
    columns |= {"change": Column("Change", change), "p": P}
    caption = (
        f"Test {evidence.error_name}. The hand-set networks have the untuned settings, and are trained and "
        "refitted just as a tuned one is."
    )
    return [Table("ablation", pd.DataFrame(rows), caption, columns)] if rows else []


def _measured(comparison: Comparison) -> dict[str, float]:
    return {"change": -comparison.gain, "p": comparison.test.p if comparison.test else math.nan}


def _caption(evidence: Evidence) -> str:
    parts = [f"Test scores{', assuming perfect weather' * evidence.source.perfect_weather}."]
    parts.append(f"RMSE and MAE are in the unit of {evidence.source.target}.")
    if evidence.panel:
        parts.append(
            "Models rank by scaled RMSE, in which each series' errors are divided by its own spread."
        )
    if evidence.metrics["mape"].isna().all():
        parts.append("MAPE is left empty, because some values are zero or near it.")
    parts.append(
        "MASE below 1 beats the seasonal naive forecast's error on the training rows. p is from the "
        "Diebold-Mariano test against the champion, allowing for overlapping horizons; below 0.05 the "
        "difference is more than noise. Training is summed over workers, and includes the search."
    )
    return " ".join(parts)
