"""The plain words that open the report: how far off the forecast is, against what, and how surely."""

import math
from dataclasses import dataclass

import numpy as np

from forecast_pipeline.evaluation.significance import LEVEL
from forecast_pipeline.report.comparing import difference, noise
from forecast_pipeline.report.details import details
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.misses import FAILING, against
from forecast_pipeline.report.names import MODELS, Names, capital, optimizer_name
from forecast_pipeline.report.wording import (
    better_or_worse,
    calendar_place,
    count,
    less_or_more,
    listed,
    number,
    percent,
)

LARGE_GAIN = 0.2  # a short test may fail to prove even this, but it is not "nothing"
COVERAGE_MISS = 0.08
ENOUGH_VALUES = 100  # at a time of day, to warn of its range


@dataclass(frozen=True)
class Verdict:
    headline: str
    findings: tuple[str, ...]
    caveats: tuple[str, ...]
    details: tuple[str, ...]  # for those who know RMSE and p-values

    def __str__(self) -> str:
        return " ".join((self.headline, *self.findings, *self.caveats, *self.details))


@dataclass(frozen=True)
class Typical:
    """The figures of a lone series. Of a panel, the medians over its series, so that no large one decides."""

    miss: float
    share: float  # NaN where nothing but zeros was measured
    change: float  # in the miss, from repeating to the champion

    @classmethod
    def of(cls, evidence: Evidence) -> "Typical":
        series, backtest = evidence.series, evidence.backtest
        share = series["share"].dropna().median() if series["share"].notna().any() else math.nan
        if backtest.is_exact("champion"):
            return cls(0.0, 0.0 * share, 0.0 if backtest.is_exact(evidence.repeating) else -1.0)
        return cls(series["miss"].median(), share, series["against_repeating"].median())


def verdict(evidence: Evidence) -> Verdict:
    typical, hopeless = Typical.of(evidence), nothing_beats_persistence(evidence)
    headline = _how_far_off(evidence, typical)
    if hopeless:
        margin = " by a clear margin" * (evidence.backtest.compare(evidence.own_models[0], "naive").gain > 0)
        headline = f"Nothing beats persistence (repeating the last value){margin}. {headline}"
    findings = (
        _spread(evidence, typical),
        _against_repeating(evidence),
        *(_against_present(evidence, name) for name in evidence.names.present),
        _winning_baseline(evidence),
        _range(evidence),
    )
    return Verdict(
        headline, tuple(filter(None, findings)), tuple(_caveats(evidence)), details(evidence, hopeless)
    )


def key_figures(evidence: Evidence) -> list[tuple[str, str, str]]:
    """The verdict in three figures, each between a heading and a note."""
    typical, target = Typical.of(evidence), evidence.source.target
    miss, share = number(typical.miss, 3), percent(typical.share) if math.isfinite(typical.share) else ""
    note = "for the typical series" if evidence.panel else "in the average miss"
    in_unit = f"{target}, or {share}" if share else target
    off = (share or miss, note) if evidence.panel else (miss, in_unit)
    change = typical.change if math.isfinite(typical.change) else None
    return [
        ("Off on average by", *off),
        (f"Against {evidence.in_text(evidence.repeating)}", better_or_worse(change), note),
        ("The 80% range held", f"{evidence.coverage['80']:.0%}", "of the measured values"),
    ]


def nothing_beats_persistence(evidence: Evidence) -> bool:
    """The claim is about all models at once, and one of many wins by luck, so they share one level."""
    models = [name for name in evidence.own_models if name != "naive"]
    for name in models:
        comparison = evidence.backtest.compare(name, "naive")
        # The verdict's own comparison is a single one, and must not be contradicted.
        level = LEVEL if (name, evidence.rival) == ("champion", "naive") else LEVEL / len(models)
        proven = comparison.gain > 0 and comparison.test is not None and comparison.test.p < level
        if proven or comparison.gain > LARGE_GAIN:
            return False
    return True


def _how_far_off(evidence: Evidence, typical: Typical) -> str:
    subject = f"forecast of {evidence.source.target}"
    if evidence.backtest.is_exact("champion"):
        return f"The {subject} matches the test rows exactly."
    miss, known = number(typical.miss, 3), math.isfinite(typical.share)
    if evidence.panel:
        size = percent(typical.share) if known else miss
        return f"For the typical series, the {subject} is off by {size} on average."
    return f"The {subject} is off by {miss} on average{f', or {percent(typical.share)}' if known else ''}."


def _spread(evidence: Evidence, typical: Typical) -> str:
    if evidence.backtest.is_exact("champion"):
        return ""
    opening = "On past data kept aside as a test,"
    if not evidence.panel:
        half, most = np.quantile(np.abs(evidence.misses.errors), [0.5, 0.9])
        text = f"{opening} 9 in 10 of its values were within {number(most, 3)} of what was measured"
        return text + (f", and half within {number(half, 3)}." if half > evidence.backtest.rounding else ".")
    series, shares = evidence.series, evidence.series["share"].dropna()
    low, high = (number(size, 3) for size in series["miss"].agg(["min", "max"]))
    text = f"{opening} the {count(len(series), 'series was', 'series were')} off by "
    if len(shares):
        text += f"{percent(shares.min())} to {percent(shares.max())}, or "
    middle = number(typical.miss, 3)
    return f"{text}{low} to {high} in the unit of {evidence.source.target} ({middle} in the middle)."


def _against(evidence: Evidence, other: str) -> str:
    """The champion's average miss against another model's, to follow "It misses by"."""
    misses, name = evidence.misses.beside(other), evidence.in_text(other)
    change = less_or_more(against(misses["champion"], misses["other"]).median())
    if not evidence.panel:
        return f"{change} {name} (off by {number(misses['other'].iloc[0], 3)})"
    wins = int((misses["champion"] < misses["other"]).sum())
    return f"{change} {name} (and is the better on {wins:,} of {len(misses):,} series)"


def _misses_by(evidence: Evidence, *others: str) -> str:
    subject = "For the typical series it" if evidence.panel else "It"
    return f"{subject} misses by {', and by '.join(_against(evidence, other) for other in others)}."


def _against_repeating(evidence: Evidence) -> str:
    """Where the last value is the better guess, the last season alone would flatter the champion."""
    backtest, repeating = evidence.backtest, evidence.repeating
    if backtest.is_exact(repeating):
        name = evidence.in_text(repeating)
        return f"So does {name}." if backtest.is_exact("champion") else f"{capital(name)} makes no error."
    return _misses_by(evidence, repeating, *["naive"] * (backtest.rmse("naive") < backtest.rmse(repeating)))


def _against_present(evidence: Evidence, name: str) -> str:
    comparison = evidence.backtest.compare("champion", name)
    return (
        f"{_misses_by(evidence, name)} With large misses weighing more, its error is "
        f"{difference(comparison)} yours{noise(comparison, with_p=False)}."
        + " So your forecast wins the test."
        * (comparison.gain < 0)
    )


def _winning_baseline(evidence: Evidence) -> str:
    member, comparison = evidence.sole_member, evidence.backtest.compare(evidence.rival, "champion")
    sentences = []
    if member is not None and evidence.role(member) == "baseline":
        sentences.append(f"The forecast comes from a simple baseline alone: {evidence.in_text(member)}.")
    if comparison.gain > 0:
        sentences.append(
            f"A simple baseline, {evidence.in_text(evidence.rival)}, wins the test: with large misses "
            f"weighing more, its error is {percent(comparison.gain)} lower{noise(comparison, with_p=False)}."
        )
    return " ".join(sentences)


def _range(evidence: Evidence) -> str:
    if evidence.backtest.is_exact("champion"):
        return ""
    held = evidence.coverage["80"]
    text = f"Its 80% range held {held:.0%} of the measured values"
    if held - (judged := evidence.misses.held_where_open) > 0.02:
        text += f" ({judged:.0%} where the value was not certain anyway)"
    if judged < 0.8 - COVERAGE_MISS:
        return f"{text}: it is too narrow, so allow for more."
    text += ": it is wider than it needs to be." if judged > 0.8 + COVERAGE_MISS else ", about as it should."
    by_time = evidence.intervals["coverage_80"][evidence.intervals["values"] >= ENOUGH_VALUES]
    if evidence.panel and (failing := int((evidence.series["held"] < FAILING).sum())):
        text += (
            f" Do not rely on it for {count(failing, 'series', 'series')}, where it held under {FAILING:.0%}."
        )
    elif len(by_time) and by_time.min() < FAILING:
        when = calendar_place(str(by_time.index.name), by_time.idxmin())
        text += f" Trust it less {when}, when it held {by_time.min():.0%}."
    return text


def _left_out(key: str) -> str:
    return Names().in_text(key).partition(",")[0] if key in MODELS else optimizer_name(key)


def _caveats(evidence: Evidence) -> list[str]:
    source = evidence.source
    caveats = [source.little_tested] if source.little_tested else []
    if source.perfect_weather:
        caveats.append(
            f"Scores assume perfect weather: they used the observed {listed(source.future_covariates)}, "
            "where a real forecast has only a prediction."
        )
    if partial := [optimizer_name(search.optimizer) for search in evidence.searches if not search.complete]:
        caveats.append(
            f"The search is partial: the time limit cut {listed(partial)} short. Run again to go on."
        )
    for reason in dict.fromkeys(evidence.left_out.values()):
        names = [_left_out(name) for name, own in evidence.left_out.items() if own == reason]
        caveats.append(f"Left out of the comparison: {listed(names, len(names))}. {reason.replace('`', '')}")
    caveats += evidence.compared_notes
    if source.too_short:
        caveats.append(f"Too short to be scored: {count(len(source.too_short), 'series', 'series')}.")
    if source.untested:
        caveats.append(
            f"Not scored, for lack of rows in the test period: {count(source.untested, 'series', 'series')}."
        )
    if (coming := evidence.coming) is not None:
        if not coming.from_champion:
            caveats.append(
                "The coming forecast is not from this champion, the model scored here: another is deployed."
            )
        caveats += coming.warnings
        if coming.fallback_reasons:
            series = count(len(coming.fallback_reasons), "series", "series")
            caveats.append(
                f"The coming forecast{f' of {series}' * evidence.panel} is a fallback, "
                "which these scores do not describe."
            )
    return caveats
