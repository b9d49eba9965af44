import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
import scipy.io

from forecast_pipeline.errors import UserError
from forecast_pipeline.series.clean import clean
from forecast_pipeline.series.reading import read, source_files, sources
from forecast_pipeline.series.settings import ReadSettings
from forecast_pipeline_tests.series.reading_helpers import assert_holds, cleaned, counts, hourly, saved

FRAME = hourly()
CSV = FRAME.to_csv(index=False)
HEADER, BODY = CSV.split("\n", 1)

SAVED_AS = {
    "windows line ends": CSV.replace("\n", "\r\n"),
    "old mac line ends": CSV.replace("\n", "\r"),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", " | "),
    "semicolons and decimal commas": CSV.replace(",", ";").replace(".", ","),
    "aligned with blanks": CSV.replace(",", "    "),
    "quoted": FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
    "title": f"Load report\n\n{CSV}",
    "preamble wider than the table": f"Site,North,Exported,2024-05-01,by,me\nFrom,2024-03-12\n{CSV}",
    "comments": f"# made by a logger, v2\n{CSV}# end, really\n",
    "commented header": f"# {CSV}",
    "units": f"{HEADER}\nUTC,MW\n{BODY}",
    "group names": f"Meter,Meter\n{CSV}",
    "total": f"{CSV}Total,1152\n",
    "footer": f"{CSV}\nSource: the grid operator\n",
    "exports pasted together": CSV.replace("\n2024-03-13 00", f"\n{HEADER}\n2024-03-13 00"),
    "trailing separators": CSV.replace("\n", ",,\n") + ",,,\n",
    "row counter": FRAME.to_csv(),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, text):
    series = cleaned(saved(tmp_path, text))
    assert (series.target, series.frequency) == ("load", "h")
    assert_holds(series, FRAME)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("gbk", "总有功功率（kw）"), ("cp1252", "Wärme (°C)"), ("utf-16", "负荷"), ("utf-8-sig", "Wärme")],
)
def test_names_survive_their_encoding(tmp_path, encoding, name):
    series = cleaned(saved(tmp_path, CSV.replace("load", name), encoding=encoding), time="time")
    assert series.target == name


def test_a_file_without_a_header_keeps_its_first_row(tmp_path):
    assert_holds(cleaned(saved(tmp_path, f"Load report\n{BODY}")), FRAME)


@pytest.mark.parametrize("text", ["5.5\n6.5\n\n7.5\n8\n", "wind speed\n5,5\n6,5\nNA\n7,5\n8\n"])
def test_one_number_a_line_is_a_series_without_time(tmp_path, text):
    series = cleaned(saved(tmp_path, text))
    assert series.frequency is None
    assert series.frame["ds"].tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(series.frame["y"], [5.5, 6.5, np.nan, 7.5, 8])


def test_rows_may_leave_out_their_last_cells(tmp_path):
    text = "time,temp,load\n2024-01-01,3,10\n2024-01-02,4,11\n2024-01-03,5\n2024-01-04,6\n2024-01-05,7\n"
    frame = cleaned(saved(tmp_path, text), future_covariates=("temp",)).frame
    assert frame["future:temp"].tolist() == [3, 4, 5, 6, 7]
    assert frame["y"].count() == 2


def test_an_unquoted_comma_in_a_number_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"row 2 has more cells"):
        cleaned(saved(tmp_path, CSV.replace(".", ",")))


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    with pd.ExcelWriter(tmp_path / "load.xlsx") as book:
        pd.DataFrame({"about": ["Exported by hand"]}).to_excel(book, sheet_name="Notes", index=False)
        FRAME.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Load report"
    assert_holds(cleaned(tmp_path / "load.xlsx"), FRAME)
    assert read(tmp_path / "load.xlsx", ReadSettings()).frame["line"].iloc[0] == 4


def test_several_sheets_of_data_need_a_choice(tmp_path):
    later = hourly(start="2025-01-01")
    with pd.ExcelWriter(tmp_path / "load.xlsx") as book:
        FRAME.to_excel(book, sheet_name="Old", index=False)
        later.to_excel(book, sheet_name="New", index=False)
    with pytest.raises(UserError, match=r"'Old', 'New'.*`sheet`"):
        cleaned(tmp_path / "load.xlsx")
    assert_holds(cleaned(tmp_path / "load.xlsx", sheet="new"), later)


def test_parquet_with_a_time_index(tmp_path):
    FRAME.set_index("time").to_parquet(tmp_path / "load.parquet")
    assert_holds(cleaned(tmp_path / "load.parquet"), FRAME)


def test_matlab_variables_are_picked_by_target(tmp_path):
    path = tmp_path / "wind.mat"
    scipy.io.savemat(path, {"train": [[1.5], [2.5], [4.0]], "test": [7.0, 8.0], "scale": 3})
    assert cleaned(path, target="Train").frame["y"].tolist() == [1.5, 2.5, 4.0]
    with pytest.raises(UserError, match=r"'train', 'test'.*`target`"):
        cleaned(path)


def test_matlab_serial_days_are_times(tmp_path):
    scipy.io.savemat(
        tmp_path / "load.mat", {"time": 739_323 + np.arange(48) / 24, "load": FRAME["load"].to_numpy()}
    )
    assert_holds(cleaned(tmp_path / "load.mat"), FRAME)


def test_the_files_of_a_folder_are_one_series(tmp_path):
    FRAME[20:].to_csv(tmp_path / "a.csv", index=False)
    FRAME[:24].rename(columns=str.upper).to_parquet(tmp_path / "b.parquet")
    for other in (".hidden.csv", "~$a.xlsx", "README.txt", "plot.png"):
        saved(tmp_path, "not data", other)
    assert [file.name for file in source_files(tmp_path)] == ["a.csv", "b.parquet"]
    series = cleaned(tmp_path)
    assert_holds(series, FRAME)
    assert counts(series)["repeated_rows"] == 4


def test_files_that_cover_the_same_times_are_separate_series(tmp_path):
    FRAME.to_csv(tmp_path / "north.csv", index=False)
    FRAME.assign(load=FRAME["load"] * 2).to_csv(tmp_path / "south.csv", index=False)
    totals = cleaned(tmp_path).frame.groupby("unique_id")["y"].sum()
    assert totals.to_dict() == {"north": 1152, "south": 2304}


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("time").rename_axis(None),
        FRAME.set_index("time").to_period(),
        FRAME.astype(str),
        FRAME.astype(object),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.set_axis(["ds", "y"], axis="columns").assign(unique_id="a", other=1.0),
        FRAME.assign(unique_id="a").set_index(["unique_id", "time"]),
        FRAME.set_axis(range(148, 100, -1)),
    ],
)
def test_a_dataframe_is_read_and_left_unchanged(frame):
    before = frame.copy()
    series = cleaned(frame)
    assert_holds(series, FRAME)
    series.frame.loc[0, ["y", "ds"]] = [-1.0, pd.Timestamp("2000")]
    assert series.frame["local"].iloc[0] == FRAME["time"].iloc[0]
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Berlin"])
def test_a_raw_series_survives_parquet_and_json(tmp_path, zone):
    settings = ReadSettings(timezone=zone)
    raw = read(saved(tmp_path, f"Title\n{CSV}"), settings)
    raw.frame.to_parquet(tmp_path / "raw.parquet")
    again = replace(raw, frame=pd.read_parquet(tmp_path / "raw.parquet"))
    pd.testing.assert_frame_equal(clean(again, settings).frame, clean(raw, settings).frame)
    assert again.frame["line"].iloc[0] == 3
    assert json.loads(json.dumps(asdict(replace(raw, frame=None))))["time"] == ["time"]


@pytest.mark.parametrize("text", ["", "\n\n", "time,load\n"])
def test_a_file_without_rows_is_refused(tmp_path, text):
    with pytest.raises(UserError, match="no rows of data"):
        cleaned(saved(tmp_path, text))


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".mat", ".csv"])
@pytest.mark.parametrize("content", [b"", b"\x00\x01\x02\x00\x00\x00\xff" * 99])
def test_a_damaged_file_gets_a_message(tmp_path, suffix, content):
    (tmp_path / f"load{suffix}").write_bytes(content)
    with pytest.raises(UserError, match=f"load{suffix}"):
        cleaned(tmp_path / f"load{suffix}")


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    saved(tmp_path, CSV)
    with pytest.raises(UserError, match=r"Did you mean 'load\.csv'"):
        cleaned(tmp_path / "laod.csv")


def test_a_file_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 100)
    with pytest.raises(UserError, match="the limit is 100"):
        cleaned(saved(tmp_path, CSV))


def test_a_quote_that_would_swallow_the_later_rows_is_refused(tmp_path):
    text = FRAME.assign(remark="ok").to_csv(index=False).replace("30.5,ok", '30.5,"check')
    with pytest.raises(UserError, match="row 32 opens a quote"):
        cleaned(saved(tmp_path, text))


def test_files_without_time_are_joined_only_when_asked(tmp_path):
    for part in (2, 10):
        saved(tmp_path, f"load\n{part}\n{part + 1}\n", f"part{part}.csv")
    with pytest.raises(UserError, match=r"`series_id=.*`time=\[\]`"):
        cleaned(tmp_path)
    assert cleaned(tmp_path, time=()).frame["y"].tolist() == [2, 3, 10, 11]
    assert cleaned(tmp_path, series_id="file").frame["unique_id"].nunique() == 2


def test_a_sentence_above_aligned_columns_is_no_header(tmp_path):
    series = cleaned(saved(tmp_path, "# the load of the north feeder\n" + BODY.replace(",", "  ")))
    assert series.target == "column 3"
    assert_holds(series, FRAME)
