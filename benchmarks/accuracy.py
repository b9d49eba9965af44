"""A default run on each task of a suite, against the scores of a peer.

    python benchmarks/accuracy.py FOLDER PROJECTS [--peer NAME] [--set KEY=VALUE ...]

FOLDER holds `tasks.json`, with each task's file, target, horizon, stride and future_covariates, and
`peers.csv`, with the columns task, peer, rmse and pinball. A second call reuses the trials kept in PROJECTS.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
from scipy.stats import gmean
from tasks import print_table

import forecast_pipeline as fp
from forecast_pipeline.settings import parse_assignments

NETWORK, HAND_SET, HEAD = "bo", "hand_set_transformer_bilstm", "hand_set_mlp"
RATIOS = {
    "Network ÷ linear": (NETWORK, "linear"),
    "Tuned ÷ hand-set": (NETWORK, HAND_SET),
    "Body ÷ head alone": (HAND_SET, HEAD),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("projects", type=Path)
    parser.add_argument("--peer", default="chronos2")
    parser.add_argument("--set", action="append", default=[])
    args = parser.parse_args()
    peers = pd.read_csv(args.folder / "peers.csv").set_index(["peer", "task"]).loc[args.peer]

    rows = {}
    for name, task in json.loads((args.folder / "tasks.json").read_text()).items():
        file, settings = (
            (args.folder / task.pop("file")).resolve(),
            {"test_stride": task.pop("stride")} | task,
        )
        scores = fp.run(
            file, project=args.projects / name, name=name, **settings, **parse_assignments(args.set)
        ).metrics.set_index("model")
        own, errors = scores.loc["champion"], scores["rmse"]
        rows[name] = {f"{loss} ÷ {args.peer}": own[loss] / peers[loss][name] for loss in ("rmse", "pinball")}
        rows[name] |= {
            label: errors[one] / errors[other] for label, (one, other) in RATIOS.items() if other in errors
        }
        rows[name] |= {"80% held": own["coverage_80"], "At its worst hour": own["lowest_coverage_80"]}
    table = pd.DataFrame(rows).T
    table.loc["Geometric mean"] = table.filter(like="÷").apply(gmean)
    print_table(
        ["Task", *table],
        table.round(3).astype(object).where(table.notna(), None).reset_index().to_numpy().tolist(),
    )


if __name__ == "__main__":
    main()
