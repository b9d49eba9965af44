"""The optimizers at equal budgets, and their spread over repeats."""

import pandas as pd

from forecast_pipeline.evaluation import significance
from forecast_pipeline.evaluation.searches import at_equal_cost, of_shared_length
from forecast_pipeline.report.blocks import Block, Chart, Column, Table, Text
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.figures import searches
from forecast_pipeline.report.figures.style import svg
from forecast_pipeline.report.wording import count, duration, listed, number, p_phrase, p_value


def blocks(evidence: Evidence) -> list[Block]:
    found: list[Block] = [
        Text(f"`{name}` is left out. {why}", warning=True) for name, why in evidence.left_out.items()
    ]
    if not evidence.searches:
        return found or [Text("No search has been run on these rows.")]
    if partial := [f"`{search.optimizer}`" for search in evidence.searches if not search.complete]:
        text = f"The time limit cut {listed(partial)} short, so only the scores at equal cost compare fairly."
        found.append(Text(text, warning=True))
    budgets, equal = at_equal_cost(evidence.trials)
    repeats = pd.concat(
        [s.repeats.assign(optimizer=s.optimizer) for s in evidence.searches], ignore_index=True
    )
    repeats = (
        equal.melt(ignore_index=False, var_name="optimizer", value_name="at_equal_cost")
        .reset_index()
        .merge(repeats, on=["optimizer", "seed"], how="left")
    )
    tested = repeats.pivot(index="seed", columns="optimizer", values="scaled_rmse")[equal.columns]

    found += _convergence(evidence)
    if len(equal) > 1:
        axes = searches.repeats(tested, f"test RMSE ({evidence.unit_label})")
        found.append(Chart("repeats", svg(axes), "Each repeat's winner on the test rows. Bars are means."))
    found += [_summary(evidence, repeats, budgets.mean()), Table("trials", evidence.trials)]
    if len(equal) > 1:
        found.append(_per_repeat(evidence, repeats))
    if len(evidence.searches) > 1:
        found += _tests({"validation at equal cost": equal, "test, whole search": tested})
    return found


def _convergence(evidence: Evidence) -> list[Block]:
    shared, y = of_shared_length(evidence.trials), f"validation {evidence.fitness_label}"
    band = " Lines are means over repeats, and bands their range." if shared["seed"].nunique() > 1 else ""
    views = [
        ("convergence_by_trials", shared, False, f"Best so far, against trials.{band}"),
        (
            "convergence_by_seconds",
            shared,
            True,
            "The same against cost. A cached trial costs what it first did.",
        ),
    ]
    if len(longer := evidence.trials.drop(shared.index)):
        caption = "The second stage trains at full length, so its scores do not compare with the others."
        views.append(("convergence_full_length", longer, False, caption))
    return [
        Chart(name, svg(searches.convergence(trials, by_seconds, y)), caption)
        for name, trials, by_seconds, caption in views
    ]


def _summary(evidence: Evidence, repeats: pd.DataFrame, budget: float) -> Table:
    trials = evidence.trials
    counts = trials.assign(trials=1, pruned=trials["status"] == "pruned", failed=trials["status"] == "failed")
    table = counts.groupby("optimizer", sort=False)[["trials", "pruned", "failed", "seconds"]].sum()
    columns = {"optimizer": Column("Optimizer")}
    columns |= {name: Column(name.capitalize(), "{:,}".format) for name in ("trials", "pruned", "failed")}
    columns["seconds"] = Column("Cost", duration)
    repeated = repeats["seed"].nunique() > 1
    for name, column in _score_columns(evidence).items():
        scores = repeats.groupby("optimizer")[name]
        table[name], columns[name] = scores.mean(), column
        if repeated:
            table[f"{name}_sd"], columns[f"{name}_sd"] = (
                scores.std(),
                Column("± sd", lambda sd: number(sd, 2)),
            )
    caption = (
        f"“At equal cost” is the best validation score within the training time of the same seed's "
        f"cheapest search ({duration(budget)}{' on average' * repeated}). “Confirmed” is the winner's "
        "validation score when trained again at full length."
    )
    if repeated:
        caption += f" Scores are means and standard deviations over {repeats['seed'].nunique()} repeats."
    return Table("optimizers", table.reset_index(), caption, columns)


def _per_repeat(evidence: Evidence, repeats: pd.DataFrame) -> Table:
    columns = {"optimizer": Column("Optimizer"), "seed": Column("Seed", "{:d}".format)} | _score_columns(
        evidence
    )
    columns |= {"mae": Column("Test MAE", number), "mase": Column("Test MASE", "{:,.3f}".format)}
    caption = "Every repeat. The leaderboard has each optimizer's best by validation score."
    return Table("repeats", repeats, caption, columns, most_rows=24)


def _score_columns(evidence: Evidence) -> dict[str, Column]:
    return {
        "at_equal_cost": Column("At equal cost", number),
        "validation": Column("Confirmed", number),
        "scaled_rmse": Column(f"Test {evidence.error_name}", number),
    }


def _tests(measures: dict[str, pd.DataFrame]) -> list[Block]:
    """Each frame is seeds by optimizers. Only seeds on which every optimizer has a score are paired."""
    paired = {name: kept for name, scores in measures.items() if len(kept := scores.dropna()) > 1}
    needed = significance.repeats_needed(next(iter(measures.values())).shape[1])
    advice = f"Set `repeats` to {needed} or more."
    if not paired:
        return [Text(f"One search each cannot rank optimizers: another seed may reverse the order. {advice}")]
    table = pd.concat(
        [significance.paired_tests(scores).assign(measure=name) for name, scores in paired.items()]
    ).sort_values("p", kind="stable")
    fewest = min(len(scores) for scores in paired.values())
    clear = table[table["p_holm"] < significance.LEVEL]
    if len(clear):
        sentences = [
            f"`{row.first}` and `{row.second}` differ by more than noise ({row.measure})."
            for row in clear.itertuples()
        ]
    elif fewest < needed:
        sentences = [
            f"{count(fewest, 'repeat')} are too few for a paired test to show a difference between two of "
            f"these optimizers, however large. {advice}"
        ]
    else:
        sentences = ["No two optimizers differ by more than noise."]
    overall = [
        f"{p_phrase(significance.friedman(scores))} ({name})"
        for name, scores in paired.items()
        if scores.shape[1] > 2
    ]
    if overall:
        sentences.append(f"Friedman's test that all rank alike gives {listed(overall)}.")
    columns = {"measure": Column("Measure"), "first": Column("First"), "second": Column("Second")}
    columns |= {
        f"{side}_wins": Column(f"{side.capitalize()} wins", "{:d}".format) for side in ("first", "second")
    }
    columns |= {"p": Column("p", p_value), "p_holm": Column("p, corrected", p_value)}
    caption = (
        "Wilcoxon's signed-rank test, paired by seed, with Holm's correction for the number of pairs. All "
        "repeats share the same rows, so this speaks for this series only."
    )
    return [Text(" ".join(sentences)), Table("paired_tests", table, caption, columns, most_rows=12)]
