"""How the user's covariates become a model's columns. What that takes is learnt from training rows alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean_series import CleanSeries
from forecast_pipeline.series.messages import listing
from forecast_pipeline.series.settings import ROLES

EMPTY, OTHER = "(empty)", "(other)"
MOST_CATEGORIES = 20  # each is a column, and costs as much as a covariate
FEWEST_ROWS, LEAST_SHARE = 3, 0.001  # of a category
MEANT_EMPTY = 0.05  # from this share on, empty cells say "no event" and are no holes


@dataclass(frozen=True)
class Covariate:
    name: str
    role: str  # one of ROLES
    # Each has a column of 0 and 1. The first stands in for any that is not among them.
    categories: tuple[str, ...] = ()
    span: tuple[float, float] | None = None  # of a static number, whose column runs from 0 to 1 over it

    @property
    def key(self) -> str:
        """Its column in a frame."""
        return f"{self.role}:{self.name}"

    @property
    def width(self) -> int:
        return len(self.categories) or 1

    def encoded(self, values: pd.Series) -> np.ndarray:
        """(rows, width), NaN where the value is missing."""
        if (values.dtype == "category") != bool(self.categories):
            if values.notna().any():
                learnt, found = ("categories", "numbers") if self.categories else ("numbers", "text")
                raise UserError(
                    f"The covariate {self.name!r} was learnt as {learnt}, but holds {found} here."
                )
            return np.full((len(values), self.width), np.nan)
        if self.span is not None:
            return np.nan_to_num(np.interp(values, self.span, (0, 1)), nan=0.5)[:, None]
        if not self.categories:
            return values.to_numpy()[:, None]
        labels = values.array.categories
        places = pd.Index(self.categories).get_indexer(labels)
        rows = np.eye(self.width)[places.clip(0)]
        rows[(labels == EMPTY) & (places < 0) & (self.role != "static")] = np.nan
        return np.vstack([rows, np.full(self.width, np.nan)])[values.array.codes]

    def stand_ins(self, values: pd.Series) -> str | None:
        """What the model reads in place of those of these values that it has not learnt, if there are any."""
        if self.span is not None and values.isna().any():
            return f"A series without {self.name!r} was given the middle of its trained range."
        if values.dtype != "category":
            return None
        holes = [EMPTY] * (self.role != "static")
        if not (new := sorted(set(values.dropna()) - {*self.categories, *holes})):
            return None
        first = self.categories[0]
        return (
            f"The covariate {self.name!r} holds {listing(new, 10)}, which the training rows had rarely or "
            f"never. That was read as {'one of its rare categories' if first == OTHER else repr(first)}."
        )


def learn_covariates(
    series: CleanSeries, training: np.ndarray, weather: pd.DataFrame | None
) -> tuple[Covariate, ...]:
    """`training` are rows of the series' frame. The weather file counts where the series has no values."""
    found = []
    for role in ROLES:
        for name in getattr(series, f"{role}_covariates"):
            values = series.frame[key := f"{role}:{name}"].iloc[training].dropna()
            if values.empty and weather is not None and key in weather:
                values = weather[key][weather["ds"] <= series.frame["ds"].iloc[training].max()].dropna()
            if values.dtype != "category" and role != "static":
                found.append(Covariate(name, role))
            elif values.empty or (values == EMPTY).all():
                raise UserError(unlearnt([name]))
            elif values.dtype == "category":
                found.append(Covariate(name, role, _categories(name, values)))
            else:
                found.append(Covariate(name, role, span=(float(values.min()), float(values.max()))))
    return tuple(found)


def unlearnt(names: list[str]) -> str:
    return (
        f"The covariate {listing(dict.fromkeys(names))} has no values in the training rows, so nothing can "
        "be learnt from it. Give its history, or leave it out."
    )


def _categories(name: str, values: pd.Series) -> tuple[str, ...]:
    """The commonest first, unless the rare ones are together common enough to learn from."""
    counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if counts.get(EMPTY, 0) < MEANT_EMPTY * len(values):
        counts = counts.drop(EMPTY, errors="ignore")
    enough = max(FEWEST_ROWS, LEAST_SHARE * len(values))
    if (common := counts[counts >= enough][:MOST_CATEGORIES]).empty:
        raise UserError(
            f"The covariate {name!r} holds text, such as {listing(counts.index[:2])}, and no value is common "
            "enough in the training rows to be a category. Give numbers or fewer kinds, or leave it out."
        )
    return (OTHER,) * bool(counts.sum() - common.sum() >= enough) + tuple(common.index)
