"""Compressed files, and the tables of other libraries, read as a plain file does."""

import gzip
import zipfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.io import savemat

from forecast_pipeline import inspect
from forecast_pipeline.errors import UserError
from forecast_pipeline.series.reading import matlab, sources, text_file, unpacking
from forecast_pipeline.storage.project import Project
from forecast_pipeline_tests.series.reading_helpers import assert_holds, cleaned, hourly

TEXT = hourly().to_csv(index=False).encode()


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "suffix", [".csv.gz", ".CSV.GZ", ".csv.bz2", ".csv.xz", ".csv.zst", ".zip", ".csv.zip", ".tar.gz", ".gz"]
)
def test_a_compressed_file_is_the_dataset_of_its_plain_name(tmp_path, suffix):
    (project := Project(tmp_path)).data.mkdir()
    path = project.data / f"load{suffix}"
    if suffix == ".csv.zst":
        path.write_bytes(pa.compress(TEXT, "zstd", asbytes=True))
    else:
        hourly().to_csv(path, index=False)
    (project.data / "dump.sql.gz").write_bytes(b"")
    assert project.dataset_names() == ["load"]
    assert_holds(cleaned(project.dataset("load").source), hourly())
    (plain := project.data / "load.csv").write_bytes(TEXT)
    assert project.dataset("load").source == plain


def test_an_archive_is_read_as_a_folder_and_writes_nowhere_else(tmp_path):
    first, second = (part.to_csv(index=False).encode() for part in (hourly()[:20], hourly()[20:]))
    members = {
        "../../1.csv": first,
        "b/2.csv.gz": gzip.compress(second),
        "README.txt": b"1",
        "__MACOSX/._1.csv": b"\0",
    }
    assert_holds(cleaned(zipped(tmp_path / "load.zip", members)), hourly())
    assert not (tmp_path.parent.parent / "1.csv").exists()
    with pytest.raises(UserError, match="holds no file that ends in"):
        cleaned(zipped(tmp_path / "none.zip", {"a.pdf": b"1", "b.pdf": b"2"}))


def test_a_folder_of_rotated_logs(tmp_path):
    hourly()[:20].to_csv(tmp_path / "1.csv.gz", index=False)
    hourly()[20:].to_csv(tmp_path / "2.csv", index=False)
    assert_holds(cleaned(tmp_path), hourly())


@pytest.mark.parametrize("name", ["load.csv.gz", "load.csv.xz", "load.zip"])
def test_a_file_that_is_cut_off_or_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    hourly().to_csv(path := tmp_path / name, index=False)
    with (
        monkeypatch.context() as patch,
        pytest.raises(UserError, match=f"Unpacked, {name} is past the limit"),
    ):
        patch.setattr(unpacking, "MAX_BYTES", len(TEXT) - 1)
        cleaned(path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(UserError, match=f"{name} cannot be unpacked"):
        cleaned(path)


def test_formats_that_pack_their_own_cells_are_refused_before_those_are_read(tmp_path, monkeypatch):
    hourly().to_excel(book := tmp_path / "load.xlsx", index=False)
    hourly().to_parquet(table := tmp_path / "load.parquet")
    savemat(matrix := tmp_path / "load.mat", {"load": [1.0] * 96}, do_compression=True)
    monkeypatch.setattr(unpacking, "MAX_BYTES", book.stat().st_size)
    for reader in (sources, matlab):
        monkeypatch.setattr(reader, "MAX_INPUT_VALUES", 95)
    for path, message in {
        book: "Unpacked, load.xlsx is past",
        table: "96 values",
        matrix: "96 values",
    }.items():
        with pytest.raises(UserError, match=message):
            cleaned(path)


@pytest.mark.parametrize("end", [b"\n", b"\n\n", b"\r\n\r\n", b"\r\r\n"])
def test_rows_are_counted_before_they_are_parsed_and_empty_lines_are_none(tmp_path, monkeypatch, end):
    (path := tmp_path / "load.csv").write_bytes(TEXT.replace(b"\n", end))
    monkeypatch.setattr(text_file, "MAX_ROWS", 48)
    assert_holds(cleaned(path), hourly())
    monkeypatch.setattr(text_file, "MAX_ROWS", 40)
    with pytest.raises(UserError, match="49 rows in load"):
        cleaned(path)


ROWS = hourly(tz="Europe/Berlin").assign(sky=["sun", "rain", None] * 16, open=[True, False, None] * 16)
COLUMNS = {"target": "load", "future_covariates": ["sky", "open"]}


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda rows: pl.from_pandas(rows).cast({"sky": pl.Categorical, "load": pl.Decimal(9, 1)}),
        pa.Table.from_pandas,
        lambda rows: pa.Table.from_pandas(rows).to_reader(max_chunksize=10),
    ],
)
def test_polars_and_arrow_read_as_pandas(convert):
    assert inspect(convert(ROWS), **COLUMNS) == inspect(ROWS, **COLUMNS)


def test_what_is_no_table_or_too_long_is_refused(monkeypatch):
    with pytest.raises(UserError, match=r"not a LazyFrame. Use its `collect\(\)`"):
        inspect(pl.from_pandas(ROWS).lazy())
    with pytest.raises(UserError, match=r"not a Series. Use its `to_frame\(\)`"):
        inspect(pd.Series([1.0, 2.0]))
    monkeypatch.setattr(sources, "MAX_ROWS", 15)
    with pytest.raises(UserError, match="20 rows or more"):
        inspect(pa.Table.from_pandas(ROWS).to_reader(max_chunksize=10))
