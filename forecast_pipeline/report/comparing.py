"""The difference between two models in words."""

import math

from forecast_pipeline.evaluation.backtest import Comparison
from forecast_pipeline.report.wording import p_phrase, percent


def difference(comparison: Comparison) -> str:
    """Such as "4.2% lower than", to be followed by what it is compared with."""
    if comparison.gain == 0:
        return "the same as"
    size = f"{percent(comparison.gain)} " if math.isfinite(comparison.gain) else ""
    return f"{size}{'lower' if comparison.gain > 0 else 'higher'} than"


def noise(comparison: Comparison, with_p: bool = True) -> str:
    """A clause that follows a difference."""
    if comparison.test is None:
        return ", but the test is too short to rule out chance" if comparison.gain else ""
    notes = [p_phrase(comparison.test.p)] * with_p
    notes += ["if the series err independently"] * (comparison.test.across == "series")
    judgement = "a gap too large to be chance" if comparison.significant else "a gap that could be chance"
    return f", {judgement}" + (f" ({', '.join(notes)})" if notes else "")
