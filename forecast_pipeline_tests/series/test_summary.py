import json

import pandas as pd

from forecast_pipeline.series.summary import summarize
from forecast_pipeline_tests.series.reading_helpers import cleaned, hourly


def test_the_summary_is_json_about_the_measured_values():
    frame = hourly(6, tz="UTC").assign(temp=1.0, load=[1, 2, 3, 4, 5, None]).drop(1)
    summary = json.loads(json.dumps(summarize(cleaned(frame, future_covariates=("temp",)))))
    expected = {
        "target": "load",
        "series": 1,
        "frequency": "h",
        "start": "2024-03-12T00:00:00+00:00",
        "end": "2024-03-12T04:00:00+00:00",
        "observed": 4,
        "first_values": [1, 3, 4],
    }
    assert {key: summary[key] for key in expected} == expected
    (repair,) = summary["repairs"]
    assert (list(repair), repair["kind"], repair["count"]) == (["kind", "count", "detail"], "gaps", 1)


def test_a_series_without_time_has_no_frequency_or_dates():
    summary = summarize(cleaned(pd.DataFrame({"load": [3.0, 1.0]})))
    assert [summary[key] for key in ("frequency", "start", "end", "observed")] == [None, None, None, 2]
