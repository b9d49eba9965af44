"""The settings of the champion and of what it delivers."""

from dataclasses import dataclass

import numpy as np

from forecast_pipeline.schema import setting


@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    levels: tuple[float, ...] = setting((), "Interval levels in percent, besides 80.")
    lower_bound: float | None = setting(None, "Forecasts and intervals never fall below this, such as 0.")
    upper_bound: float | None = setting(None, "They never rise above this, such as the rated power.")

    @property
    def all_levels(self) -> tuple[float, ...]:
        return (80.0, *sorted(set(self.levels) - {80}))

    def bounded(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, self.lower_bound, self.upper_bound)


@dataclass(frozen=True, kw_only=True)
class PretrainedSettings:
    pretrained: str | None = setting(
        None, "A Chronos-2 model that joins the contest: `amazon/chronos-2`, or a local folder."
    )
    pretrained_context: int = setting(2048, "Steps that the pretrained model reads.", ge=16, le=8192)


@dataclass(frozen=True, kw_only=True)
class ChampionSettings(OutputSettings, PretrainedSettings):
    ensemble: bool = setting(True, "Blend finalists, their seeds and baselines. Otherwise one model wins.")
    refit: bool = setting(True, "Refit on training plus validation rows before the test.")
    ablation: bool = setting(False, "Also train a hand-set LSTM, BiLSTM, Transformer and Transformer-BiLSTM.")
    init_from: str | None = setting(None, "A saved model's folder. Trainings start from its best network.")
