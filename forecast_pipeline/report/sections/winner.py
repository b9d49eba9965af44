"""The settings that won, which of them mattered, and how the winners trained."""

import pandas as pd

from forecast_pipeline.evaluation import sensitivity
from forecast_pipeline.evaluation.significance import LEVEL
from forecast_pipeline.report.blocks import Block, Chart, Column, Table, Text
from forecast_pipeline.report.evidence import Evidence, Search
from forecast_pipeline.report.figures import scores, searches
from forecast_pipeline.report.figures.style import BLUE, GREY, WIDE, svg
from forecast_pipeline.report.wording import listed
from forecast_pipeline.search.space import Value


def blocks(evidence: Evidence) -> list[Block]:
    if (best := evidence.best_search) is None:
        return []
    return [*_settings(evidence, best), *_landscape(evidence, best), *_training(evidence)]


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
    columns |= {"highest": Column("to", _value)}
    columns |= {search.optimizer: Column(search.optimizer, _value) for search in evidence.searches}
    caption = f"Each optimizer's winning `{best.winner.recipe.model}`."
    if len(evidence.searches) > 1:
        caption += f" That of `{best.optimizer}` has the best validation score."
    found: list[Block] = [Table("winners", table, caption, columns)]
    if bounds := sensitivity.on_bounds(best.params, best.dimensions):
        named = [f"`{name}` at its {end}" for name, end in bounds.items()]
        text = f"The winner sits on a bound: {listed(named, len(named))}. A wider `space` may do better."
        found.append(Text(text))
    return found


def _landscape(evidence: Evidence, best: Search) -> list[Block]:
    dimensions = best.dimensions
    ranked = sensitivity.ranked_settings(evidence.trials, dimensions)
    found: list[Block] = []
    if ranked.shape[1] > 1:
        ends = {name: (_value(d.decode(0)), _value(d.decode(1))) for name, d in dimensions.items()}
        winner = [sensitivity.position(dimensions[name], best.params[name]) for name in ranked]
        caption = (
            "One line per setting tried, by any optimizer. Where the blue lines gather, the value matters."
        )
        found.append(
            Chart("parallel_coordinates", svg(searches.parallel(ranked, ends, winner)), caption, True)
        )
    table = sensitivity.importance(ranked, dimensions)
    if table.empty:
        reason = "Too few trials differ to tell which settings mattered."
        return [*found, Text(reason)] if dimensions else found
    clear = table["p_holm"] < LEVEL
    named = [f"`{name}`" for name in table["setting"][clear]]
    caption = (
        f"Which settings mattered: {listed(named) or 'none by more than noise'}, over {len(ranked):,} trials."
    )
    caption += " Each is judged alone, and a search moves several at once, so read this as a hint."
    axes = scores.bars(
        100 * table.set_index("setting")["explained"],
        [BLUE if is_clear else GREY for is_clear in clear],
        "variance in trial rank explained (%)",
        WIDE,
        show="{:.0f}".format,
    )
    shown = Chart("importance", svg(axes), caption, wide=True) if table["explained"].any() else Text(caption)
    return [*found, shown, Table("importance", table)]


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
