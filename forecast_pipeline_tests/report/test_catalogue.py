"""What a page holds of more than it has room for."""

import dataclasses

import numpy as np
import pandas as pd

from forecast_pipeline.report import catalogue
from forecast_pipeline.report.catalogue import Catalogue
from forecast_pipeline.report.page import write_report
from forecast_pipeline_tests.report.pages import evidence_of


def test_a_huge_panel_stays_under_6_mb_and_says_what_it_leaves_out(panel, tmp_path):
    evidence = evidence_of(panel)
    coming, names = evidence.coming, [f"变电站 <{number}> " * 3 for number in range(3000)]

    def many(frame):
        own = frame[frame["unique_id"] == "变电站"].tail(40)
        copies = own.iloc[np.tile(np.arange(len(own)), len(names))].assign(
            unique_id=np.repeat(names, len(own))
        )
        return pd.concat([frame, copies], ignore_index=True)

    grown = dataclasses.replace(coming, frame=many(coming.frame), history=many(coming.history))
    write_report(dataclasses.replace(evidence, coming=grown), tmp_path)
    page = (tmp_path / "report.html").read_bytes()
    assert 2_500_000 < len(page) < 5_500_000
    assert b"of the 3,004 series, and the test rows of" in page
    assert pd.read_csv(tmp_path / "tables" / "forecast.csv")["Series"].nunique() == 3004


def test_of_a_long_test_the_worst_days_and_the_latest_rows_are_kept(compared, monkeypatch):
    evidence = evidence_of(compared)
    whole = Catalogue(evidence).tested.set_index("ds")["champion"]
    monkeypatch.setattr(catalogue, "WORST_DAYS", 1)
    monkeypatch.setattr(catalogue, "ROOM", 6000)
    small = Catalogue(evidence)
    kept = small.tested.set_index("ds")["champion"].dropna()
    worst = pd.Timestamp(evidence.misses.by_day["day"][0], unit="us")
    assert len(kept) < len(whole) and kept.equals(whole[kept.index])
    assert worst.normalize() in kept.index.normalize() and kept.index[-1] == whole.index[-1]
    assert f"The test has {len(whole)} rows, of which the chart has the worst days" in small.left_out


def test_a_small_panel_is_whole_and_opens_on_its_typical_series(panel):
    whole = Catalogue(evidence_of(panel))
    shares = whole.evidence.series["share"]
    assert len(whole.detailed) == 4 and not whole.left_out
    assert shares[whole.opening] == shares.median()
