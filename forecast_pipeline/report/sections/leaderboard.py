"""Every model's test scores and cost, the champion's members, and the ablation."""

import math

import pandas as pd

from forecast_pipeline.evaluation.backtest import Comparison
from forecast_pipeline.evaluation.significance import LEVEL
from forecast_pipeline.report.blocks import Block, Column, P, Section, Table, Text, changed, share
from forecast_pipeline.report.comparing import difference, noise
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.names import HAND_SET, optimizer_name
from forecast_pipeline.report.wording import count, number

COST = Column("Cost (s)", "{:,.1f}".format)
TRIAL = Column("Trial", "{:.0f}".format)


def section(evidence: Evidence) -> Section:
    models = evidence.metrics["model"]
    against = pd.DataFrame([_measured(evidence.backtest.compare(name, "champion")) for name in models])
    table = pd.concat([evidence.metrics, against], axis=1)
    table.loc[models == "champion", "change"] = math.nan
    columns = {"model": Column("Model")}
    columns |= {"scaled_rmse": Column("Scaled RMSE", number)} if evidence.panel else {}
    columns |= {"rmse": Column("RMSE", number), "change": changed("Against champion"), "p": P}
    columns |= {"mae": Column("MAE", number)}
    columns |= {"mape": Column("MAPE (%)", "{:,.2f}".format)} if table["mape"].notna().any() else {}
    columns |= {
        "smape": Column("sMAPE (%)", "{:.2f}".format),
        "mase": Column("MASE", "{:,.3f}".format),
        "r2": Column("R²", lambda value: f"{value:,.3f}".replace("-", "−")),
        "seconds": COST,
    }
    blocks: list[Block] = [
        Table("leaderboard", table, _caption(evidence), columns, marked="champion", titles=evidence.title),
        *(_against_present(evidence, name) for name in evidence.names.present),
        _members(evidence),
    ]
    place = evidence.own_models.index("champion") + 1
    gist = f"The champion is number {place} of {len(evidence.own_models)} models on the test rows."
    return Section("Leaderboard", blocks, gist)


def _against_present(evidence: Evidence, name: str) -> Text:
    comparison = evidence.backtest.compare("champion", name)
    return Text(
        f"The champion's {evidence.error_name} is {difference(comparison)} that of {evidence.in_text(name)}"
        f"{noise(comparison)}."
    )


def _members(evidence: Evidence) -> Table:
    table = pd.DataFrame(evidence.weights.items(), columns=["member", "weight"])
    table = table.sort_values("weight", ascending=False, kind="stable")
    table["trial"] = table["member"].map(evidence.trial_of).astype("Int64")
    columns = {"member": Column("Member of the champion"), "weight": share("Weight")}
    columns |= {"trial": TRIAL} if table["trial"].notna().any() else {}
    caption = (
        "The weights come from validation rows alone. Where a series is too short or has an outage, "
        f"{evidence.in_text(evidence.fallback)} stands in."
    )
    return Table("weights", table, caption, columns, titles=evidence.title)


def ablation(evidence: Evidence) -> Section | None:
    """Each step changes one thing: the structure, or the tuning."""
    present = set(evidence.scores.index)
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
        what = f"{'Tuning' if same in present else 'Another structure, tuned'} by "
        steps.append(
            (what + optimizer_name(search.optimizer), search.optimizer, same if same in present else hybrid)
        )
    rows = [
        {"step": step, "from": evidence.title(rival), "to": evidence.title(model)}
        | {"error_from": evidence.backtest.rmse(rival), "error_to": evidence.backtest.rmse(model)}
        | _measured(evidence.backtest.compare(model, rival))
        for step, model, rival in steps
        if {model, rival} <= present
    ]
    if not rows:
        return None
    columns = {"step": Column("Step"), "from": Column("From"), "to": Column("To")}
    columns |= {"error_from": Column("Before", number), "error_to": Column("After", number)}
    columns |= {"change": changed("Change"), "p": P}
    caption = (
        f"Test {evidence.error_name}. The untuned networks have the default settings, and are trained and "
        "refitted just as a tuned one is."
    )
    table = pd.DataFrame(rows)
    helped = int(((table["change"] < 0) & (table["p"] < LEVEL)).sum())
    gist = f"Of {count(len(table), 'step')}, {helped or 'none'} lowered the error by more than chance."
    return Section("Ablation", [Table("ablation", table, caption, columns)], gist)


def _measured(comparison: Comparison) -> dict[str, float]:
    return {"change": -comparison.gain, "p": comparison.test.p if comparison.test else math.nan}


def _caption(evidence: Evidence) -> str:
    parts = [f"Test scores{', assuming perfect weather' * evidence.source.perfect_weather}, best first."]
    parts.append(f"RMSE and MAE are in the unit of {evidence.source.target}.")
    if evidence.panel:
        parts.append(
            "Models rank by scaled RMSE, in which each series' errors are divided by its own spread."
        )
    if evidence.metrics["mape"].isna().all():
        parts.append("MAPE is left out, because some values are zero or near it.")
    parts.append(
        "MASE below 1 beats repeating the last season on the training rows. p is from the Diebold-Mariano "
        "test against the champion; below 0.05 the gap is too large to be chance. Cost is the training time "
        "of all workers, with the search. The grey key is the model's name in the other files."
    )
    return " ".join(parts)
