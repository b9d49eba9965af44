"""Random trials on a real series, from which the optimizer benchmark fits a surrogate.

python benchmarks/surrogate_trials.py FILE [KEY=TOML_VALUE ...]
"""

import sys
import tempfile
import tomllib
from pathlib import Path

import duckdb
import pandas as pd

import forecast_pipeline as fp

SEARCH = {"optimizers": ["random"], "trials": 160, "prune": False, "finalists": 1, "confirm_seeds": 1}
SEARCH |= {"pretrained": False}


def main(file: Path, assignments: list[str]) -> None:
    with tempfile.TemporaryDirectory() as project:
        fp.run(file, project=project, **SEARCH, **tomllib.loads("\n".join(assignments)))
        with duckdb.connect(Path(project, "output/trials.duckdb"), read_only=True) as database:
            trials = database.sql(
                "SELECT point, score FROM trials WHERE score IS NOT NULL ORDER BY number"
            ).df()
    points = pd.DataFrame(trials["point"].tolist()).add_prefix("x").round(4)
    folder = Path(__file__).parent / "trials"
    folder.mkdir(exist_ok=True)
    points.assign(score=trials["score"]).to_csv(folder / f"{file.stem}.csv", index=False, float_format="%.6g")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
