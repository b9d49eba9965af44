"""The page that compares a project's datasets, and the few figures by which it knows each."""

from collections.abc import Mapping
from dataclasses import dataclass

from forecast_pipeline.report.html import render


@dataclass(frozen=True)
class Overview:
    task: str  # in words
    same_test: str  # equal for datasets whose champions are scored on the very same values
    headline: str
    caveats: tuple[str, ...]
    error_name: str
    error: float
    unit: str
    mase: float
    rival: str
    change: float | None  # in error, from the rival to the champion; None if the rival makes none
    p: float | None
    noise: str
    coverage: float


def index_page(overviews: Mapping[str, Overview]) -> str:
    """Experiments on the same test values stand together: only among them do errors compare directly."""
    groups: dict[str, dict[str, Overview]] = {}
    for name in sorted(overviews):
        groups.setdefault(overviews[name].same_test, {})[name] = overviews[name]
    return render("index.html", groups=list(groups.values()))
