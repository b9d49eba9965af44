"""Days of operation in which files come late, half copied or revised, the level shifts and runs are killed.

python -m forecast_pipeline_tests.defs.simulation FILE FOLDER    # sixty days of an hourly series
"""

import itertools
import os
import sys
import warnings
from collections import Counter
from pathlib import Path

import dagster as dg
import numpy as np
import pandas as pd

from forecast_pipeline import load
from forecast_pipeline.defs import recovery
from forecast_pipeline_tests.defs.operating import forecast_of, ready, reason, write_dataset

DAY = 24
TROUBLES = ("late", "half copied", "revised", "killed")


class Simulation:
    def __init__(self, root, rows, days, seed, **settings):
        self.rows, self.days, self.rng = rows.copy(), days, np.random.default_rng(seed)
        self.start = len(rows) - days * DAY
        shifted = self.rows.index[self.start + days // 2 * DAY :]
        self.rows.loc[shifted, "load"] += 0.3 * rows["load"].mean()
        self.project = write_dataset(root, self.rows[: self.start], horizon=DAY, **settings)
        self.operator, self.file = ready(self.project), self.project.data / "load.csv"
        self.served, self.tally = [], Counter()

    def run(self):
        assert self.operator.run("tune").success
        self.check(self.start)
        spare = self.rng.choice([*TROUBLES, *["calm"] * 4], self.days - len(TROUBLES) - 1)
        for day, trouble in enumerate([*self.rng.permutation([*TROUBLES, *spare]), "calm"], 1):
            self.tally[str(trouble)] += 1
            if trouble != "late":
                self.deliver(self.start + day * DAY, trouble)
                self.night(self.start + day * DAY, trouble)
            if day == 2 * self.days // 3:
                self.roll_back()
            if day == 5 * self.days // 6:
                assert self.operator.run("release").success
        self.check_the_archive()
        return self.tally

    def deliver(self, end, trouble):
        if trouble == "half copied":
            text, before = self.rows[:end].to_csv(index=False), forecast_of(self.operator)
            self.file.write_text(text[: text.index("\n", int(self.rng.uniform(0.3, 0.6) * len(text))) + 1])
            (red,) = self.operator.launch(*self.operator.sense("new_rows"))
            assert "half copied" in reason(red)
            pd.testing.assert_frame_equal(forecast_of(self.operator), before)
            self.tally["red runs"] += 1
        self.arrive(end, trouble == "killed")
        if trouble == "revised":
            self.rows.loc[end - 5 : end - 1, "load"] *= 1.02
            self.arrive(end)

    def arrive(self, end, killed=False):
        self.rows[:end].to_csv(self.file, index=False)
        job, requests = self.operator.sense("new_rows")
        assert len(requests) == 1
        self.launch(job, requests, killed)
        self.check(end)
        assert not self.operator.sense("new_rows")[1]

    def night(self, end, trouble):
        for job, requests in (self.operator.sense("drift"), self.operator.schedule("retrain_schedule")):
            self.tally[job] += len(requests)
            self.launch(job, requests, bool(requests) and trouble == "killed" and job == "retrain")
            self.check(end)

    def roll_back(self):
        version = self.project.versions("load").previous() or 1
        assert self.operator.run(
            "roll_back", ops={"roll_back_dataset": {"config": {"version": version}}}
        ).success
        self.check(len(pd.read_csv(self.file)))
        assert self.served[-1][1] == version

    def launch(self, job, requests, killed):
        """As the daemon does, which launches a run again if its process died."""
        if killed and self.dies(job, requests):
            self.operator.sense("training_queue")
            (run,) = self.operator.instance.get_runs(limit=1)
            ending = self.operator.instance.all_logs(run.run_id, dg.DagsterEventType.RUN_FAILURE)
            assert [event.message for event in ending] == [recovery.MESSAGE]
            self.tally["red runs"] += 1
        assert all(result.success for result in self.operator.launch(job, requests))

    def dies(self, job, requests):
        """Just before one of its files is put in place, with no chance to clean up."""
        moves, fatal, real = itertools.count(), self.rng.integers(9), Path.replace
        if not (child := os.fork()):
            try:
                Path.replace = lambda path, target: (
                    os._exit(9) if next(moves) == fatal else real(path, target)
                )
                self.operator.launch(job, requests)
            finally:
                os._exit(0)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9

    def check(self, end):
        """`forecast.csv` is what the version in service makes of exactly these rows."""
        versions, found = self.project.versions("load"), forecast_of(self.operator)
        with warnings.catch_warnings(action="ignore"):
            right = load(versions.deployed()).predict(self.rows[:end])
        np.testing.assert_allclose(found["forecast"], right["forecast"], rtol=1e-5)
        assert set(found["cutoff"]) == {str(self.rows["time"][end - 1])}
        assert set(found["model_version"]) == {versions.state().version}
        if (served := identity(found)) not in self.served[-1:]:
            self.served.append(served)

    def check_the_archive(self):
        paths = (self.project.output / "load" / "issued").iterdir()
        assert Counter(identity(pd.read_parquet(path)) for path in paths) == Counter(self.served)
        assert not list(self.project.output.rglob(".writing-*.tmp"))
        assert all(run.is_finished for run in self.operator.instance.get_runs())
        self.tally |= Counter(issued=len(self.served), versions=len(self.project.versions("load").kept()))


def identity(forecast):
    first = forecast.iloc[0]
    return str(first["cutoff"]), int(first["model_version"]), f"{forecast['forecast'].sum():.7g}"


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1], parse_dates=[0]).iloc[-(60 + 180) * DAY :, :2]
    table = table.set_axis(["time", "load"], axis=1).astype({"load": float}).reset_index(drop=True)
    print(dict(Simulation(Path(sys.argv[2]), table, days=60, seed=0, steps=100, lookback=48).run()))
