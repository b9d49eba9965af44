"""A pretrained Chronos model, zero-shot, with the covariates."""

import contextlib
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from safetensors import SafetensorError

from forecast_pipeline.fingerprints import fingerprint
from forecast_pipeline.forecasters.base import Stateless, Unavailable
from forecast_pipeline.models.distribution import MASSES, MEDIAN, QUANTILES, Forecast
from forecast_pipeline.schema import setting
from forecast_pipeline.search.workers import resolve_device
from forecast_pipeline.series.layout import Layout
from forecast_pipeline.series.windows import Windows

if TYPE_CHECKING:
    from forecast_pipeline.models.anchor import Inputs

DEFAULT_MODEL = "amazon/chronos-2"
FILES = ["config.json", "*.safetensors", "*.safetensors.index.json"]  # never a pickle
PATCH, SECONDS_PER_PATCH = 16, 0.001
BATCH = 16  # columns at once


@dataclass(frozen=True, kw_only=True)
class PretrainedSettings:
    pretrained: str | bool = setting(
        DEFAULT_MODEL, "The Chronos model that takes part, by name or as a folder. `false` for none."
    )
    pretrained_context: int = setting(2048, "Steps that the pretrained model reads.", ge=16, le=8192)


@dataclass(frozen=True, kw_only=True)
class Chronos(PretrainedSettings, Stateless):
    """The pretrained Chronos-2, which needs no training on these rows."""

    shared = ("pretrained", "pretrained_context", "device")
    covariates: bool = setting(True, "Show it the covariates. Each costs as much as the target.")
    point: Literal["mean", "median"] = setting("mean", "Its point forecast.")
    bfloat16: bool = setting(True, "Work in bfloat16 where the processor or GPU has it.")
    device: str = field(default="cpu", compare=False)
    content: str | None = None  # the fingerprint of the files that were tested

    @property
    def model(self) -> str:
        return self.pretrained if isinstance(self.pretrained, str) else DEFAULT_MODEL

    def suits(self, windows: Windows) -> bool:
        return self.pretrained is not False

    def cost(self, windows: Windows) -> float:
        layout = windows.layout
        steps = min(self.pretrained_context, float(np.mean(windows.end - windows.first))) + layout.horizon
        return SECONDS_PER_PATCH * (4 + steps / PATCH) * (1 + self.covariates * len(_changing(layout)))

    def prepared(self, announce: Callable[[str], None]) -> "Chronos":
        try:
            folder = _stored(self.model)
        except Unavailable:
            folder = _download(self.model, announce)
        return replace(self, content=_content(folder))

    def predict(self, inputs: "Inputs") -> Forecast:
        folder = _stored(self.model)
        if self.content not in (None, _content(folder)):
            raise Unavailable(f"The weights of {self.model} are not those that were tested.")
        pipeline, takes_covariates = _pipeline(folder, _content(folder), self.device, self.bfloat16)
        tasks = [
            self._task(inputs.windows, origin, ahead, bounds, takes_covariates and self.covariates)
            for origin, ahead, bounds in zip(
                inputs.origins, inputs.ahead, inputs.bounds.swapaxes(0, 1), strict=True
            )
        ]
        size, found = max(1, BATCH // (1 + self.covariates * len(_changing(inputs.layout)))), []
        with warnings.catch_warnings(action="ignore"):
            for start in range(0, len(tasks), size):
                own = tasks[start : start + size]
                found += list(pipeline.predict_quantiles(own, inputs.layout.horizon, list(QUANTILES))[0])
        quantiles = np.stack([own.double().numpy().reshape(-1, len(QUANTILES)) for own in found])
        return Forecast(quantiles @ MASSES if self.point == "mean" else quantiles[..., MEDIAN], quantiles)

    def _task(
        self, windows: Windows, origin: np.ndarray, ahead: np.ndarray, bounds: np.ndarray, covariates: bool
    ) -> Any:
        """The model masks by itself the values that were not measured."""
        import torch

        rows = slice(max(origin - self.pretrained_context, windows.first[windows.series_of(origin)]), origin)
        target, past = torch.tensor(windows.trusted[rows]), windows.inputs[rows, 1:].clip(*bounds).T
        if target.isnan().all():
            target[-1] = windows.inputs[origin - 1, 0]
        if not (covariates and (shown := _changing(windows.layout))):
            return target
        return {
            "target": target,
            "past_covariates": {str(index): past[index].copy() for index in shown},
            "future_covariates": {
                str(i): column.copy() for i, column in enumerate(ahead.T, windows.layout.past)
            },
        }


def _changing(layout: Layout) -> list[int]:
    """The covariates' columns but the static ones, of which its scaling would leave nothing."""
    return [*range(layout.past - layout.static), *range(layout.past, layout.past + layout.future)]


def _stored(model: str) -> Path:
    """Its folder on this machine. This asks no server."""
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    folder = Path(model)
    with contextlib.suppress(HFValidationError):
        if not folder.is_dir() and isinstance(config := try_to_load_from_cache(model, FILES[0]), str):
            folder = Path(config).parent
    if not any(folder.glob(FILES[1])):
        raise Unavailable(f"The weights of {model} are not on this machine.")
    return folder


def _download(model: str, announce: Callable[[str], None]) -> Path:
    from huggingface_hub import snapshot_download

    try:
        size = sum(
            file.file_size or 0 for file in snapshot_download(model, allow_patterns=FILES, dry_run=True)
        )
        announce(
            f"Downloading the pretrained model {model} from Hugging Face, once: {size / 1e6:.0f} MB. "
            "To run without it, set `pretrained = false`."
        )
        snapshot_download(model, allow_patterns=FILES)
    except Exception as error:  # the hub raises its own errors, the system's and its HTTP client's
        raise Unavailable(f"{model} is not on this machine, and could not be downloaded.") from error
    return _stored(model)


def _content(folder: Path) -> str:
    paths = sorted(path for pattern in FILES for path in folder.glob(pattern))
    return _hashed(tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths))


@cache
def _hashed(files: tuple[tuple[Path, int, int], ...]) -> str:
    return fingerprint([path for path, *_ in files])


@cache
def _pipeline(folder: Path, content: str, device: str, bfloat16: bool) -> tuple[Any, bool]:
    """The model, and whether it takes covariates. `content` is here to key the cache."""
    import chronos
    import torch
    import transformers

    device = resolve_device(device)
    native = torch.cuda.is_bf16_supported() if device == "cuda" else device == "cpu" and _cpu_has_bfloat16()
    transformers.logging.disable_progress_bar()
    try:
        pipeline = chronos.BaseChronosPipeline.from_pretrained(
            folder,
            device_map=device,
            dtype=torch.bfloat16 if bfloat16 and native else torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
        )
    except (OSError, ValueError, SafetensorError) as error:
        raise Unavailable(f"The pretrained model could not be loaded: {error}") from error
    return pipeline, isinstance(pipeline, chronos.Chronos2Pipeline | chronos.Chronos3Pipeline)


def _cpu_has_bfloat16() -> bool:
    """Where it is only emulated, it is slower than single precision."""
    import torch

    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
