"""The settings that won, which of them mattered, and how the winners trained."""

import pandas as pd

from forecast_pipeline.evaluation import sensitivity
from forecast_pipeline.evaluation.significance import LEVEL
from forecast_pipeline.report.blocks import Block, Chart, Column, Note, Section, Table, Text
from forecast_pipeline.report.evidence import Evidence, Search
from forecast_pipeline.report.figures import scores, searches
from forecast_pipeline.report.figures.style import GREY, INK, WIDE, svg
from forecast_pipeline.report.names import capital, optimizer_name
from forecast_pipeline.report.wording import listed
from forecast_pipeline.search.space import Value

FEWEST_LINES = 6  # trials, for their lines to gather anywhere


def section(evidence: Evidence) -> Section | None:
    if (best := evidence.best_search) is None:
        return None
    blocks = [*_settings(evidence, best), *_landscape(evidence, best), *_training(evidence)]
    return Section("Tuned network", blocks, f"{evidence.title(best.optimizer)}: trial {best.winner.trial}.")


def _settings(evidence: Evidence, best: Search) -> list[Block]:
    if not best.dimensions:
        return [Text("No setting was searched.")]
    table = pd.DataFrame(
        [
            {"setting": name, "lowest": dimension.decode(0), "highest": dimension.decode(1)}
            | {search.optimizer: search.params[name] for search in evidence.searches}
            for name, dimension in best.dimensions.items()
        ],
        dtype=object,
    )
    columns = {"setting": Column("Setting"), "lowest": Column("Searched from", _value)}
    columns |= {"highest": Column("Searched to", _value)}
    columns |= {
        search.optimizer: Column(capital(optimizer_name(search.optimizer)), _value)
        for search in evidence.searches
    }
    caption = "The winning settings."
    if len(evidence.searches) > 1:
        caption += f" Those of {optimizer_name(best.optimizer)} have the best validation score."
    found: list[Block] = [Table("winners", table, caption, columns)]
    if bounds := sensitivity.on_bounds(best.params, best.dimensions):
        named = [f"`{name}` at its {end}" for name, end in bounds.items()]
        text = f"The winner sits on a bound: {listed(named, len(named))}. A wider `space` may do better."
        found.append(Note(text))
    return found


def _landscape(evidence: Evidence, best: Search) -> list[Block]:
    dimensions = best.dimensions
    ranked = sensitivity.ranked_settings(evidence.trials, dimensions)
    found: list[Block] = []
    if ranked.shape[1] > 1 and len(ranked) >= FEWEST_LINES:
        ends = {name: (_value(d.decode(0)), _value(d.decode(1))) for name, d in dimensions.items()}
        winner = [sensitivity.position(dimensions[name], best.params[name]) for name in ranked]
        caption = "A line per trial, of any optimizer. Where the thicker lines gather, the value matters."
        found.append(
            Chart(
                "parallel_coordinates",
                svg(searches.parallel(ranked, ends, winner, best.optimizer)),
                caption,
                True,
            )
        )
    table = sensitivity.importance(ranked, dimensions)
    if table.empty or not table["explained"].any():
        return found
    clear = table["p_holm"] < LEVEL
    named = listed(list(table["setting"][clear])) or "none by more than chance"
    caption = f"Which settings mattered: {named}, over {len(ranked):,} trials."
    caption += " Each is judged alone, and a search moves several at once, so read this as a hint."
    axes = scores.bars(
        100 * table.set_index("setting")["explained"],
        [INK if is_clear else GREY for is_clear in clear],
        "variance in trial rank explained (%)",
        WIDE,
        show="{:.0f}".format,
    )
    data = table.assign(explained=100 * table["explained"]).rename(
        columns={
            "setting": "Setting",
            "explained": "Variance in trial rank explained (%)",
            "p_holm": "p, corrected",
        }
    )
    return [*found, Chart("importance", svg(axes), caption, wide=True, saved=data)]


def _training(evidence: Evidence) -> list[Block]:
    curves = {s.optimizer: [replicate.curve for replicate in s.winner.replicates] for s in evidence.searches}
    validation = searches.training(curves, True, f"validation {evidence.fitness_label}")
    loss = searches.training(curves, False, "training loss (scaled)")
    caption = "Each winner's training, one line per seed. The dot is where validation stopped it."
    return [
        Chart("training_validation", svg(validation), caption),
        Chart("training_loss", svg(loss), "The loss on training rows during the same trainings."),
    ]


def _value(value: Value) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
