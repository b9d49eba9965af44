"""The settings of the champion and of what it delivers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from forecast_pipeline.forecasters.pretrained import PretrainedSettings
from forecast_pipeline.schema import setting


@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    levels: tuple[float, ...] = setting((), "Interval levels in percent, besides 80.")
    quantiles: tuple[float, ...] = setting((), "Further quantiles to forecast, such as 0.05.")
    lower_bound: float | None = setting(
        None, "Forecasts never fall below this. It replaces the series' own floor."
    )
    upper_bound: float | None = setting(None, "They never rise above this, such as the rated power.")
    own_limits: bool = setting(
        True,
        "What was never negative is not forecast negative, and what is always zero at some time stays zero.",
    )

    @property
    def all_levels(self) -> tuple[float, ...]:
        return (80.0, *sorted(set(self.levels) - {80}))

    @property
    def probabilities(self) -> dict[str, float]:
        """By the name of the forecast's column."""
        ends = {
            f"{end}_{level:g}": round(0.5 + sign * level / 200, 12)
            for level in self.all_levels
            for end, sign in (("lo", -1), ("hi", 1))
        }
        return ends | {f"q_{p:g}": p for p in sorted(self.quantiles)}


@dataclass(frozen=True, kw_only=True)
class ChampionSettings(OutputSettings, PretrainedSettings):
    forecasters: Mapping[str, bool | Mapping[str, Any]] = setting(
        {},
        "By name: `false` to leave a forecaster out, `true` to bring it in, or a table of its own settings.",
    )
    ensemble: bool = setting(True, "Blend the forecasters and the networks' seeds. Otherwise one model wins.")
    refit: bool = setting(True, "Refit on training plus validation rows before the test.")
    ablation: bool = setting(
        False, "Also train hand-set networks, from the head alone to the Transformer-BiLSTM."
    )
    init_from: str | None = setting(None, "A saved model's folder. Trainings start from its best network.")
