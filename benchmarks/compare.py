"""The product beside its peers, on the same splits and origins.

    python benchmarks/compare.py [FOLDER] [--task FILE:TARGET:HORIZON ...] [--peers NAME ...] [FLAGS OF run]

A file is a clean CSV with one series, its times in the first column and a row for every step.
"""

import argparse
import sys
from pathlib import Path

from peers import PEERS
from runs import run_peer, run_product
from scipy.stats import gmean
from tasks import find_tasks, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("data"))
    parser.add_argument("--task", action="append", default=[])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument(
        "--peer-python", default=sys.executable, help="if the peers have their own environment"
    )
    args, flags = parser.parse_known_args()

    errors, costs = [], []
    for task in find_tasks(args.folder, args.task):
        ours = run_product(task, *flags)
        peers = [run_peer(task, peer, args.peer_python) for peer in args.peers]
        own = [ours.rmse[model] for model in ("champion", ours.network, "linear")]
        errors.append([task.name, *own, *(peer.rmse for peer in peers)])
        cost = [round(ours.seconds), round(ours.megabytes), round(ours.predict_ms, 1), f"{ours.coverage:.1%}"]
        costs.append([task.name, *cost, *(round(peer.cpu_seconds) for peer in peers)])
        print(errors[-1], costs[-1], file=sys.stderr, flush=True)
    ratios = [f"{gmean([row[1] / row[i] for row in errors]):.3f}" for i in range(2, len(errors[0]))]
    print_table(
        ["Test RMSE", "Champion", "Tuned network", "linear", *args.peers],
        [*errors, ["Champion ÷ this, geometric mean", None, *ratios]],
    )
    print_table(
        ["Cost", "Seconds", "Peak MB", "Predict ms", "80% covers", *(f"{p} CPU s" for p in args.peers)], costs
    )


if __name__ == "__main__":
    main()
