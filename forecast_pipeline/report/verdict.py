"""The plain words that open the report. The model to use is always the one that validation chose."""

import math
from dataclasses import dataclass

from forecast_pipeline.evaluation.backtest import Comparison
from forecast_pipeline.evaluation.significance import LEVEL
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.wording import count, listed, number, p_phrase, percent

LARGE_GAIN = 0.2  # a short test may fail to prove even this, but it is not "nothing"
NAMES = {"naive": "persistence (naive)"}


@dataclass(frozen=True)
class Verdict:
    headline: str
    findings: tuple[str, ...]
    caveats: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join((self.headline, *self.findings, *self.caveats))


def verdict(evidence: Evidence) -> Verdict:
    lines = (
        *_persistence(evidence),
        _choice(evidence),
        f"{_error(evidence)} {_against_rival(evidence)}",
        _network(evidence),
        _best_on_test(evidence),
    )
    headline, *findings = filter(None, lines)
    return Verdict(headline, tuple(findings), tuple(_caveats(evidence)))


def _difference(comparison: Comparison) -> str:
    """Such as "4.2% lower than", to be followed by what it is compared with."""
    if comparison.gain == 0:
        return "the same as"
    size = f"{percent(comparison.gain)} " if math.isfinite(comparison.gain) else ""
    return f"{size}{'lower' if comparison.gain > 0 else 'higher'} than"


def _noise(comparison: Comparison) -> str:
    """A clause that follows a difference."""
    if comparison.test is None:
        return ", but the test rows are too few to tell that from noise" if comparison.gain else ""
    proviso = ", if the series err independently" if comparison.test.across == "series" else ""
    judgement = "more than noise" if comparison.significant else "within noise"
    return f", which is {judgement} ({p_phrase(comparison.test.p)}{proviso})"


def nothing_beats_persistence(evidence: Evidence) -> bool:
    """The claim is about all models at once, and one of many wins by luck, so they share one level."""
    models = evidence.scores.index.drop("naive")
    for name in models:
        comparison = evidence.backtest.compare(name, "naive")
        # The verdict's own comparison is a single one, and must not be contradicted.
        level = LEVEL if (name, evidence.rival) == ("champion", "naive") else LEVEL / len(models)
        proven = comparison.gain > 0 and comparison.test is not None and comparison.test.p < level
        if proven or comparison.gain > LARGE_GAIN:
            return False
    return True


def _choice(evidence: Evidence) -> str:
    if (member := evidence.sole_member) is not None:
        role, name = evidence.role(member), NAMES.get(member, member)
        if role == "baseline":
            return f"Use the champion, which is the baseline {name} alone: it won on the validation rows."
        what = f"the network tuned by {name}" if role == "tuned" else f"{name} alone"
        return f"Use the champion, which is {what}: it won on the validation rows."
    networks = [name for name in evidence.weights if evidence.role(name) == "tuned"]
    parts = {name: weight for name, weight in evidence.weights.items() if name not in networks}
    if networks:
        parts[count(len(networks), "tuned network")] = sum(evidence.weights[name] for name in networks)
    if len(parts) == 1:
        return f"Use the champion, a blend of {next(iter(parts))}."
    shares = [f"{name} ({parts[name]:.0%})" for name in sorted(parts, key=lambda name: -parts[name])]
    return f"Use the champion, a blend of {listed(shares, len(shares))}."


def _error(evidence: Evidence) -> str:
    own, target = evidence.scores.loc["champion"], evidence.source.target
    if evidence.backtest.is_exact("champion"):
        return "The champion forecasts the test rows exactly."
    raw = f"{number(own['rmse'])} in the unit of {target}"
    if evidence.panel:
        series = count(evidence.series_metrics["unique_id"].nunique(), "series", "series")
        scaled = number(own["scaled_rmse"])
        return f"The champion's scaled test RMSE over {series} is {scaled} (unscaled, {raw})."
    return f"The champion's test RMSE is {raw}."


def _against_rival(evidence: Evidence) -> str:
    comparison, name = evidence.backtest.compare("champion", evidence.rival), evidence.rival
    other = "other " if evidence.sole_member and evidence.role(evidence.sole_member) == "baseline" else ""
    score = number(evidence.scores.loc[name, "scaled_rmse"])
    if evidence.backtest.is_exact(name) and not comparison.gain:
        return f"So does {NAMES.get(name, name)}."
    subject = "Its error" if evidence.backtest.is_exact("champion") else "That"
    rival = f"the best {other}baseline, {name} ({score})"
    text = f"{subject} is {_difference(comparison)} {rival}{_noise(comparison)}."
    if comparison.gain < 0:
        text += f" So the baseline {name} wins on the test rows."
    return text


def _persistence(evidence: Evidence) -> list[str]:
    if not nothing_beats_persistence(evidence):
        return []
    headline = "Nothing beats persistence (repeating the last value)"
    best = evidence.backtest.compare(evidence.scores.index[0], "naive")
    if best.gain <= 0:
        return [f"{headline}."]
    return [
        f"{headline} by a clear margin.",
        f"The largest edge over it is {percent(best.gain)}, "
        f"which luck can give to the best of {len(evidence.scores) - 1} models.",
    ]


def _network(evidence: Evidence) -> str:
    if (search := evidence.best_search) is None:
        return "No tuned network took part."
    comparison = evidence.backtest.compare(search.optimizer, "linear")
    subject = f"On its own, the tuned network ({search.optimizer})"
    if comparison.gain == 0:
        return f"{subject} adds nothing to linear."
    verb = "adds nothing: its error is" if comparison.gain < 0 else "has an error"
    return f"{subject} {verb} {_difference(comparison)} that of linear{_noise(comparison)}."


def _best_on_test(evidence: Evidence) -> str:
    best = evidence.scores.index.drop("exported", errors="ignore")[0]
    comparison = evidence.backtest.compare(best, "champion")
    if comparison.gain <= 0 or best in (evidence.rival, evidence.sole_member):
        return ""
    return (
        f"On the test rows {best} did best, with an error {_difference(comparison)} the champion's; "
        "it is not chosen for that, as those rows are kept for evidence."
    )


def _caveats(evidence: Evidence) -> list[str]:
    source = evidence.source
    caveats = [source.little_tested] if source.little_tested else []
    if source.perfect_weather:
        caveats.append(
            f"Scores assume perfect weather: they used the observed {listed(source.future_covariates)}, "
            "where a real forecast has only a prediction."
        )
    if partial := [search.optimizer for search in evidence.searches if not search.complete]:
        caveats.append(
            f"The search is partial: the time limit cut {listed(partial)} short. Run again to go on."
        )
    for reason in dict.fromkeys(evidence.left_out.values()):
        names = [name for name, own in evidence.left_out.items() if own == reason]
        caveats.append(f"Left out of the comparison: {listed(names, len(names))}. {reason.replace('`', '')}")
    if source.too_short:
        caveats.append(f"Too short to be scored: {count(len(source.too_short), 'series', 'series')}.")
    if source.untested:
        caveats.append(
            f"Not scored, for lack of rows in the test period: {count(source.untested, 'series', 'series')}."
        )
    if (coming := evidence.coming) is not None:
        if not coming.from_champion:
            caveats.append("The coming forecast is not from this champion: another model is still deployed.")
        caveats += coming.warnings
        if coming.fallback_reasons:
            series = count(len(coming.fallback_reasons), "series", "series")
            caveats.append(f"The coming forecast is a fallback{f' for {series}' * evidence.panel}.")
    return caveats
