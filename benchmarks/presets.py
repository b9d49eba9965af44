"""Each preset at a small budget on real data of its kind, beside its hand-set network and the default recipe.

python benchmarks/presets.py PRESET=FILE:TARGET ...
"""

import argparse
import time

from tasks import print_table

import forecast_pipeline as fp
from forecast_pipeline.settings import resolve

BUDGET = {
    "trials": 12,
    "trial_epochs": 2,
    "trial_share": 0.5,
    "epochs": 8,
    "finalists": 1,
    "confirm_seeds": 1,
}
# The settings that a preset counts in epochs, scaled down with the epochs.
SCALED = {
    "gwo-bo-bilstm": {"space": {"epochs": {"low": 4, "high": 12}}, "halve_every": 4},
    "gwo-transformer-bilstm": {"warmup_epochs": 0.5},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--workers", type=int)
    args = parser.parse_args()
    rows = []
    for run in args.runs:
        preset, _, source = run.partition("=")
        file, target = source.rsplit(":", 1)
        pinned, started = resolve({"preset": preset}), time.perf_counter()
        common = {"target": target, "workers": args.workers}
        budget = BUDGET | SCALED.get(preset, {})
        published = fp.fit(file, preset=preset, ablation=True, **common, **budget).metrics.set_index("model")[
            "rmse"
        ]
        seconds = time.perf_counter() - started
        default = fp.fit(file, horizon=pinned.horizon, split=pinned.split, gap=pinned.gap, **common).metrics
        hand_set, tuned = published[f"hand_set_{pinned.model}"], published[pinned.optimizers[0]]
        champion = default.set_index("model")["rmse"]["champion"]
        change = f"{tuned / hand_set - 1:+.0%}"
        ablation = published[["hand_set_lstm", "hand_set_transformer_bilstm"]]
        rows.append(
            [preset, hand_set, tuned, change, published["naive"], champion, *ablation, round(seconds)]
        )
    header = [
        "Preset",
        "Hand-set",
        "Tuned",
        "Change",
        "Persistence",
        "Default recipe",
        "LSTM",
        "Hybrid",
        "Seconds",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    main()
