"""How fast the product gets to its error, against stock layers and AutoNHITS, and on one worker against two.

    python benchmarks/speed.py FILE TARGET HORIZON [--optimizer NAME]

Run it on an idle machine. A peer runs on one thread and is credited with using every core perfectly.
"""

import argparse
import os
import sys
from pathlib import Path

from runs import run_peer, run_product
from tasks import Task, print_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("target")
    parser.add_argument("horizon", type=int)
    parser.add_argument(
        "--peer-python", default=sys.executable, help="if the peers have their own environment"
    )
    args, flags = parser.parse_known_args()
    task, cores = Task(args.file, args.target, args.horizon), os.cpu_count()

    stock, auto = (run_peer(task, peer, args.peer_python) for peer in ("stock", "auto-nhits"))
    long = run_product(task, "--trials", "80", *flags)
    one, two = (run_product(task, "--workers", count, *flags) for count in "12")
    rows = [
        ("A trial, against stock layers", long.trial_seconds, stock.cpu_seconds, None, None),
        (
            "80 trials to the report, against 80 on stock layers",
            long.seconds,
            80 * stock.cpu_seconds / cores,
            long.rmse[long.network],
            stock.rmse,
        ),
        (
            "A default run, against AutoNHITS",
            two.seconds,
            auto.cpu_seconds / cores,
            two.rmse["champion"],
            auto.rmse,
        ),
        (
            "Two workers against one: the whole run",
            two.seconds,
            one.seconds,
            two.rmse["champion"],
            one.rmse["champion"],
        ),
        ("Two workers against one: the trials", two.search_seconds, one.search_seconds, None, None),
    ]
    print_table(
        ["", "Seconds", "Against", "Faster by", "RMSE", "Against"],
        [[name, ours, theirs, f"{theirs / ours:.3g}×", *errors] for name, ours, theirs, *errors in rows],
    )


if __name__ == "__main__":
    main()
