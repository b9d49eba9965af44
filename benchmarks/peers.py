"""Fit one peer on one series, on one thread, and print its test RMSE and cost as JSON.

    python benchmarks/peers.py PEER FILE TARGET HORIZON LOOKBACK

FILE is a clean CSV with one row per step. Every peer chooses on the validation rows, is refitted on
training plus validation rows where it has a refit, and is scored at the origins of `scored_origins`.
"""

import json
import logging
import sys
import time
from functools import partial

import numpy as np
import pandas as pd

CHRONOS_CONTEXT = 2048
AUTO_TRIALS = 10
QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


def scored_origins(rows: int, horizon: int) -> np.ndarray:
    """The first row forecast from each scored origin: every 11th, from 86% of the rows on."""
    return np.arange(int(0.86 * rows), rows - horizon + 1, 11)


def _split(values: np.ndarray) -> tuple[int, int]:
    return int(0.70 * len(values)), int(0.85 * len(values))


def _long(windows: np.ndarray) -> pd.DataFrame:
    count, length = windows.shape
    ids, steps = np.divmod(np.arange(count * length), length)
    return pd.DataFrame({"unique_id": ids, "ds": steps, "y": windows.ravel()})


def _fit_neuralforecast(model, values: np.ndarray, validation_rows: int):
    from neuralforecast import NeuralForecast

    fitted = NeuralForecast([model], freq=1)
    fitted.fit(_long(values[None, : _split(values)[1]]), val_size=validation_rows)
    return fitted


def _predict_neuralforecast(fitted, values: np.ndarray, horizon: int, lookback: int) -> np.ndarray:
    origins = scored_origins(len(values), horizon)
    forecast = fitted.predict(_long(values[origins[:, None] + np.arange(-lookback, 0)]))
    return forecast.sort_values(["unique_id", "ds"]).iloc[:, -1].to_numpy().reshape(-1, horizon)


def nhits(values: np.ndarray, horizon: int, lookback: int) -> np.ndarray:
    from neuralforecast.models import NHITS

    train_end, valid_end = _split(values)
    build = partial(NHITS, horizon, lookback, scaler_type="standard", **QUIET)
    chosen = _fit_neuralforecast(build(early_stop_patience_steps=3), values, valid_end - train_end)
    best_step = min(chosen.models[0].valid_trajectories, key=lambda point: point[1])[0]
    refitted = _fit_neuralforecast(build(max_steps=max(best_step, 100)), values, 0)
    return _predict_neuralforecast(refitted, values, horizon, lookback)


def auto(name: str, values: np.ndarray, horizon: int, lookback: int) -> np.ndarray:
    """The default space, but always scaled, on every window, and offered the plain peers' look-back."""
    import neuralforecast.auto
    import optuna
    from ray import tune

    model = getattr(neuralforecast.auto, name)
    space = model.get_default_config(horizon, "ray") | QUIET
    space |= {"scaler_type": "standard", "step_size": 1, "input_size": tune.choice([lookback // 2, lookback])}
    space.pop("inference_input_size", None)
    search = model(
        horizon,
        config=model._ray_config_to_optuna(space),
        backend="optuna",
        search_alg=optuna.samplers.TPESampler(seed=0),
        num_samples=AUTO_TRIALS,
    )
    train_end, valid_end = _split(values)
    fitted = _fit_neuralforecast(search, values, valid_end - train_end)
    return _predict_neuralforecast(fitted, values, horizon, lookback)


def chronos(values: np.ndarray, horizon: int, lookback: int) -> np.ndarray:
    from chronos import Chronos2Pipeline

    pipeline = Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")
    contexts = [values[max(0, o - CHRONOS_CONTEXT) : o] for o in scored_origins(len(values), horizon)]
    medians, _ = pipeline.predict_quantiles(contexts, horizon, quantile_levels=[0.5], batch_size=16)
    return np.stack([median.numpy().ravel() for median in medians])


def stock(values: np.ndarray, horizon: int, lookback: int) -> np.ndarray:
    from stock_layers import forecast

    return forecast(values, horizon, *_split(values), scored_origins(len(values), horizon))


PEERS = {
    "stock": stock,
    "nhits": nhits,
    "auto-nhits": partial(auto, "AutoNHITS"),
    "auto-lstm": partial(auto, "AutoLSTM"),
    "chronos-2": chronos,
}


def main(peer: str, file: str, target: str, horizon: int, lookback: int) -> None:
    import torch

    torch.set_num_threads(1)
    logging.disable(logging.WARNING)
    actual = pd.read_csv(file)[target]
    started = time.process_time()
    predicted = PEERS[peer](actual.ffill().to_numpy(np.float32), horizon, lookback)
    seconds = time.process_time() - started
    rows = scored_origins(len(actual), horizon)[:, None] + np.arange(horizon)
    rmse = float(np.sqrt(np.nanmean((predicted - actual.to_numpy()[rows]) ** 2)))
    print(json.dumps({"rmse": rmse, "cpu_seconds": seconds}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]), int(sys.argv[5]))
