"""What hourly refreshes leave on disk, and what a year of them would.

python benchmarks/growth.py FILE FOLDER [--refreshes N]
"""

import argparse
from pathlib import Path

import pandas as pd
from tasks import print_table

import forecast_pipeline as fp
from forecast_pipeline.settings import Settings

YEAR = 8760


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_blocks for path in folder.rglob("*")) * 512 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="with a time and one column of values")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--refreshes", type=int, default=80)
    args = parser.parse_args()
    rows, file = pd.read_csv(args.file), args.folder / "data" / "load.csv"
    file.parent.mkdir(parents=True)
    rows[: -args.refreshes].to_csv(file, index=False)
    fp.run("load", project=args.folder, pretrained=False, trials=4)

    output, table = args.folder / "output", []
    for done in range(1, args.refreshes + 1):
        rows[: len(rows) - args.refreshes + done].to_csv(file, index=False)
        fp.predict("load", project=args.folder)
        if done % 10 == 0:
            parts = [megabytes(output / name) for name in ("load/artifacts", ".dagster", "load/issued", "")]
            table.append([done, *(round(size, 1) for size in parts)])
    print_table(["Refreshes", "Artifacts, MB", "History", "Issued", "All"], table)
    issued = megabytes(output / "load/issued") / (args.refreshes + 1) * YEAR
    versions = megabytes(output / "load/models") * Settings().keep_versions
    print(f"A year adds {issued:.0f} MB of issued forecasts, and the kept versions take {versions:.0f} MB.")


if __name__ == "__main__":
    main()
