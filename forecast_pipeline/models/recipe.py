"""Everything that defines one network and its training. Any of it can be searched."""

import math
from dataclasses import dataclass
from typing import Literal

from forecast_pipeline.schema import setting
from forecast_pipeline.series.layout import LookbackSetting

ModelName = Literal[
    "lstm", "bilstm", "transformer", "transformer_bilstm", "transformer_bilstm_parallel", "mlp"
]


@dataclass(frozen=True, kw_only=True)
class Structure(LookbackSetting):
    model: ModelName = setting("transformer_bilstm", "The network. `mlp` is the head alone.")
    patch: int | None = setting(
        None, "Steps per token; 1 is the published network. By default from `tokens`.", ge=1
    )
    tokens: int = setting(7, "Tokens that cover the look-back, where `patch` is not given.", ge=1)
    width: int = setting(32, "Width of the encoder.", ge=1, le=4096)
    heads: int = setting(2, "Attention heads. They must divide `width`.", ge=1)
    blocks: int = setting(1, "Encoder blocks.", ge=1, le=24)
    hidden: int = setting(32, "Recurrent units per direction.", ge=1, le=4096)
    recurrent_layers: int = setting(1, "Recurrent layers.", ge=1, le=2)
    positions: Literal["sinusoidal", "learned", "channel"] = setting("learned", "The position encoding.")
    pooling: Literal["last", "mean", "attention"] = setting("last", "How a sequence becomes one summary.")
    anchor: bool = setting(True, "Start from the linear forecast and learn only the remainder.")
    head: Literal["per_lead", "correction"] = setting(
        "per_lead", "With `anchor`: `per_lead` gives quantiles too, and `correction` a point alone."
    )
    head_width: int = setting(64, "Units in each layer of the `per_lead` head.", ge=1, le=4096)
    recursive: bool = setting(False, "Forecast one step and feed it back, instead of all steps at once.")

    @property
    def per_lead(self) -> bool:
        """A recursive network has no leads of its own, so it corrects the anchor's point."""
        return self.anchor and self.head == "per_lead" and not self.recursive

    @property
    def window(self) -> int:
        assert self.lookback != "auto", "the search space settles the look-back"
        return self.lookback

    @property
    def patch_length(self) -> int:
        return min(self.patch or math.ceil(self.window / self.tokens), self.window)

    @property
    def token_count(self) -> int:
        return math.ceil(self.window / self.patch_length)


@dataclass(frozen=True, kw_only=True)
class Recipe(Structure):
    dropout: float = setting(0.25, "Dropout before the head.", ge=0, lt=1)
    feature_noise: float = setting(
        0.5, "Noise on the `per_lead` head's features in training, in their deviations.", ge=0
    )
    loss: Literal["mse", "mae", "huber"] = setting("huber", "The training loss of the point forecast.")
    descent: Literal["adam", "adamw", "sgd"] = setting("adamw", "The gradient method. SGD has momentum 0.9.")
    learning_rate: float = setting(3e-3, "The learning rate at its peak.", gt=0)
    weight_decay: float = setting(0.01, "L2 weight decay; decoupled with `adamw`.", ge=0)
    clip: Literal["norm", "value", "none"] = setting("norm", "How gradients are clipped.")
    clip_at: float = setting(1.0, "The norm or value that gradients are clipped at.", gt=0)
    schedule: Literal["constant", "halving", "cosine"] = setting(
        "cosine", "The learning rate over time. `cosine` is one cycle: a linear warm-up, then a cosine."
    )
    halve_every: int = setting(50, "Epochs between halvings of the learning rate.", ge=1)
    warmup_epochs: float | None = setting(
        None, "Length of the warm-up. By default a tenth of training.", ge=0
    )
    batch_size: int = setting(48, "Windows per step.", ge=1)
    steps: int = setting(600, "Training steps of a final model, where `epochs` is not given.", ge=1)
    epochs: int | None = setting(None, "Train a final model for this many epochs instead.", ge=1)
    patience: int | None = setting(
        None,
        "Stop after this many checks without a better one. A check is an epoch, or a sixth of `steps`.",
        ge=1,
    )
    order: Literal["shuffled", "chronological"] = setting("shuffled", "The order of training windows.")
    stride: int = setting(1, "Train on every n-th window.", ge=1)
    recent_share: float = setting(1.0, "Train on only this most recent share of the windows.", gt=0, le=1)
    noise: float = setting(0.0, "Augmentation: input noise, in deviations of the window.", ge=0)
    amplitude: float = setting(0.0, "Augmentation: scale windows by up to this share.", ge=0, lt=1)
    time_warp: float = setting(0.0, "Augmentation: stretch inputs in time by up to this share.", ge=0, lt=1)
