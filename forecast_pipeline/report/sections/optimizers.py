"""The optimizers at equal budgets, and their spread over repeats."""

import numpy as np
import pandas as pd

from forecast_pipeline.evaluation import significance
from forecast_pipeline.evaluation.searches import at_equal_cost, of_shared_length
from forecast_pipeline.report.blocks import Block, Chart, Column, Note, P, Section, Table, Text
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.figures import searches
from forecast_pipeline.report.figures.style import svg
from forecast_pipeline.report.names import capital, optimizer_name
from forecast_pipeline.report.sections.leaderboard import COST
from forecast_pipeline.report.wording import count, duration, listed, number, p_phrase, p_value


def section(evidence: Evidence) -> Section | None:
    """The verdict has named any that is left out."""
    if not evidence.searches:
        return None
    found: list[Block] = []
    if partial := [optimizer_name(search.optimizer) for search in evidence.searches if not search.complete]:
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

    if evidence.trials["number"].max() > 1:
        found += _convergence(evidence)
    if len(equal) > 1:
        axes = searches.repeats(tested, f"test RMSE ({evidence.unit_label})")
        found.append(
            Chart(
                "repeats",
                svg(axes),
                "Each repeat's winner on the test rows. Bars are means.",
                wide=tested.shape[1] > searches.MOST_IN_HALF,
            )
        )
    found.append(_summary(evidence, repeats, budgets.mean()))
    if len(equal) > 1:
        found.append(_per_repeat(evidence, repeats))
    gist = f"{count(len(evidence.trials), 'trial')} by {listed([optimizer_name(name) for name in equal])}."
    if len(evidence.searches) > 1:
        finding, tests = paired_findings({"validation at equal cost": equal, "test, whole search": tested})
        gist, found = f"{gist} {finding}", found + tests
    return Section("Optimizers", [*found, Table("trials", evidence.trials, "Every trial")], gist)


def _title(optimizer: str) -> str:
    return capital(optimizer_name(optimizer))


def _convergence(evidence: Evidence) -> list[Block]:
    shared, y = of_shared_length(evidence.trials), f"validation {evidence.fitness_label}"
    band = " Lines are means over repeats, and bands their range." if shared["seed"].nunique() > 1 else ""
    views = [("convergence_by_trials", shared, False, f"Best so far. Trials count from 0.{band}")]
    if len(evidence.searches) > 1:
        caption = "The same against the trials' training time. A cached trial costs what it first did."
        views.append(("convergence_by_seconds", shared, True, caption))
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
    table = counts.groupby("optimizer", sort=False)[["trials", "pruned", "failed"]].sum()
    table["seconds"] = pd.Series({search.optimizer: search.seconds for search in evidence.searches})
    table["winner"] = pd.Series({search.optimizer: search.winner.trial for search in evidence.searches})
    columns = {"optimizer": Column("Optimizer")}
    columns |= {name: Column(name.capitalize(), "{:,}".format) for name in ("trials", "pruned", "failed")}
    columns |= {"winner": Column("Winning trial", "{:d}".format), "seconds": COST}
    repeated = repeats["seed"].nunique() > 1
    for name, column in _score_columns(evidence).items():
        scores = repeats.groupby("optimizer")[name]
        table[name], columns[name] = scores.mean(), column
        if repeated:
            table[f"{name}_sd"], columns[f"{name}_sd"] = (
                scores.std(),
                Column(f"{column.title}, sd", lambda sd: number(sd, 2)),
            )
    caption = (
        f"“At equal cost” is the best validation score within the training time of the same seed's "
        f"cheapest search ({duration(budget)}{' on average' * repeated}). “Confirmed” is the winner's "
        "validation score when trained again at full length, which the cost includes."
    )
    if repeated:
        caption += f" Scores are means and standard deviations over {repeats['seed'].nunique()} repeats."
    return Table("optimizers", table.reset_index(), caption, columns, titles=_title)


def _per_repeat(evidence: Evidence, repeats: pd.DataFrame) -> Table:
    columns = {"optimizer": Column("Optimizer"), "seed": Column("Seed", "{:d}".format)} | _score_columns(
        evidence
    )
    columns |= {"mae": Column("Test MAE", number), "mase": Column("Test MASE", "{:,.3f}".format)}
    caption = "Every repeat. The leaderboard has each optimizer's best by validation score."
    return Table("repeats", repeats, caption, columns, most_rows=24, titles=_title)


def _score_columns(evidence: Evidence) -> dict[str, Column]:
    return {
        "at_equal_cost": Column("At equal cost", number),
        "validation": Column("Confirmed", number),
        "scaled_rmse": Column(f"Test {evidence.error_name}", number),
    }


def paired_findings(measures: dict[str, pd.DataFrame]) -> tuple[str, list[Block]]:
    """The finding and its evidence. Each frame is seeds by optimizers; seeds that all have are paired."""
    paired = {name: kept for name, scores in measures.items() if len(kept := scores.dropna()) > 1}
    needed = significance.repeats_needed(next(iter(measures.values())).shape[1])
    advice = Note(f"To rank them, set `repeats` to {needed} or more.")
    if not paired:
        return "One search each cannot rank them: another seed may reverse the order.", [advice]
    table = pd.concat([_pairs(scores).assign(measure=name) for name, scores in paired.items()])
    table = table.sort_values("p", kind="stable")
    fewest = min(len(scores) for scores in paired.values())
    blocks: list[Block] = []
    if len(clear := table[table["p_holm"] < significance.LEVEL]):
        finding = " ".join(
            f"{capital(row.ahead)} is better than {row.behind} by more than chance ({row.measure})."
            for row in clear.itertuples()
        )
    elif fewest < needed:
        finding = f"{count(fewest, 'repeat')} are too few to show that one is better, however large the gap."
        blocks.append(advice)
    else:
        finding = "None is better than another by more than chance."
    overall = [
        f"{p_phrase(significance.friedman(scores))} ({name})"
        for name, scores in paired.items()
        if scores.shape[1] > 2
    ]
    if overall:
        blocks.append(Text(f"Friedman's test that all rank alike gives {listed(overall)}."))
    columns = {"measure": Column("Measure"), "ahead": Column("Ahead"), "behind": Column("Behind")}
    columns |= {"wins": Column("Repeats won", "{:d}".format), "losses": Column("Repeats lost", "{:d}".format)}
    columns |= {"p": P, "p_holm": Column("p, corrected", p_value)}
    caption = (
        "Wilcoxon's signed-rank test, paired by seed, with Holm's correction for the number of pairs. All "
        "repeats share the same rows, so this speaks for this series only."
    )
    return finding, [*blocks, Table("paired_tests", table, caption, columns, most_rows=12)]


def _pairs(scores: pd.DataFrame) -> pd.DataFrame:
    """Each pair's test, with the one that it favours `ahead`."""
    rows = []
    for pair in significance.paired_tests(scores).itertuples():
        gaps = (scores[pair.first] - scores[pair.second]).loc[lambda gap: gap != 0]
        sides = [(pair.first, pair.first_wins), (pair.second, pair.second_wins)]
        (ahead, wins), (behind, losses) = (
            sides[::-1] if (np.sign(gaps) * gaps.abs().rank()).sum() > 0 else sides
        )
        rows.append((optimizer_name(ahead), optimizer_name(behind), wins, losses, pair.p, pair.p_holm))
    return pd.DataFrame(rows, columns=["ahead", "behind", "wins", "losses", "p", "p_holm"])
