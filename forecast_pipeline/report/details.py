"""The verdict's lower part: what the champion is made of, and the tests behind the comparison."""

from forecast_pipeline.report.comparing import difference, noise
from forecast_pipeline.report.evidence import Evidence
from forecast_pipeline.report.names import NETWORKS
from forecast_pipeline.report.wording import count, listed, number, percent


def details(evidence: Evidence, nothing_beats_persistence: bool) -> tuple[str, ...]:
    lines = (
        _choice(evidence),
        _against_rival(evidence),
        _edge(evidence) if nothing_beats_persistence else "",
        _network(evidence),
        _best_on_test(evidence),
    )
    return tuple(filter(None, lines))


def _choice(evidence: Evidence) -> str:
    opening = "The model that makes the forecast, the champion, is"
    if (member := evidence.sole_member) is not None:
        return f"{opening} a single one, which won on the validation rows: {evidence.in_text(member)}."
    weights = evidence.weights
    networks = [name for name in weights if evidence.role(name) == "tuned"]
    parts = {
        evidence.in_text(name): weights[name]
        for name in weights
        if name not in networks[len(networks) == 1 :]
    }
    if len(networks) > 1:
        structures = {NETWORKS[evidence.names.networks[name]] for name in networks}
        noun = f"tuned {structures.pop()} network" if len(structures) == 1 else "tuned network"
        parts[count(len(networks), noun)] = sum(weights[name] for name in networks)
    shares = [f"{name} ({parts[name]:.0%})" for name in sorted(parts, key=lambda name: -parts[name])]
    return f"{opening} a blend chosen on the validation rows: {listed(shares, len(shares))}."


def _against_rival(evidence: Evidence) -> str:
    backtest, rival, own = evidence.backtest, evidence.rival, evidence.scores.loc["champion"]
    if backtest.is_exact("champion") and backtest.is_exact(rival):
        return ""
    comparison = backtest.compare("champion", rival)
    other = "other " if evidence.sole_member and evidence.role(evidence.sole_member) == "baseline" else ""
    scaled = " and scales each series by its own spread" * evidence.panel
    return (
        f"Models are ranked by {evidence.error_name}, which weighs large misses more{scaled}. "
        f"The champion's is {number(own['scaled_rmse'])}: {difference(comparison)} that of the best "
        f"{other}baseline, {evidence.in_text(rival)} "
        f"({number(evidence.scores.loc[rival, 'scaled_rmse'])}){noise(comparison)}."
    )


def _edge(evidence: Evidence) -> str:
    models = evidence.own_models
    best = evidence.backtest.compare(models[0], "naive")
    if best.gain <= 0:
        return ""
    return (
        f"The largest edge over persistence is {percent(best.gain)}, "
        f"which luck can give to the best of {len(models) - 1} models."
    )


def _network(evidence: Evidence) -> str:
    if (search := evidence.best_search) is None:
        return "No tuned network took part."
    comparison = evidence.backtest.compare(search.optimizer, "linear")
    subject = f"On its own, the {evidence.in_text(search.optimizer)},"
    if comparison.gain == 0:
        return f"{subject} adds nothing to linear regression."
    verb = "adds nothing: its error is" if comparison.gain < 0 else "has an error"
    return f"{subject} {verb} {difference(comparison)} that of linear regression{noise(comparison)}."


def _best_on_test(evidence: Evidence) -> str:
    best = next(name for name in evidence.own_models if name != "exported")
    comparison = evidence.backtest.compare(best, "champion")
    if comparison.gain <= 0 or best in (evidence.rival, evidence.sole_member):
        return ""
    return (
        f"The best on the test rows, with an error {percent(comparison.gain)} below the champion's: "
        f"{evidence.in_text(best)}. Choosing it for that would leave no rows to check the choice on."
    )
