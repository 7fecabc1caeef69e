"""Durations, amounts, codes, NA, Unicode forms and declared categories, in training and in new data."""

import datetime
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from amber_lib import AmberError
from amber_lib.data.columns import cells
from amber_lib.data.columns.table import ColumnNames, parse_column, parse_matrix, parse_table
from amber_lib.data.dataset import DatasetMetadata
from amber_lib.data.new_data.reader import NewData, Schema
from amber_lib.data.readers import frames
from amber_lib.data.readers.files import read_table
from amber_lib.settings import Reading, Selecting, Settings, Spelling
from tests.support import ROOT, ingested, simple_table

NAN = np.nan
DECOMPOSED = unicodedata.normalize("NFD", "café")
QUICK = settings(max_examples=25, derandomize=True, deadline=None)


def wide(text):
    return "".join(chr(ord(letter) + 0xFEE0) for letter in text)


def shown(table, j=0):
    """A column's numbers, or its levels with None for a missing value."""
    column, values = table.columns[j], table.column(j)
    if column.is_category:
        return [None if np.isnan(code) else column.levels[int(code)] for code in values]
    return values.tolist()


def read(values, **spelling):
    table = parse_table(pd.DataFrame({"a": values}), Spelling(**spelling))
    return table.columns[0].kind, shown(table)


def assert_numbers(values, expected, **spelling):
    kind, found = read(values, **spelling)
    assert kind == "number"
    np.testing.assert_allclose(found, expected)


def schema_of(values, **given):
    """The schema of a model of a column that repeats these cells."""
    simple_table(len(values) * 40).assign(a=values * 40).to_csv("t.csv", index=False)
    return Schema.of(ingested("t.csv", **given)[0].metadata, ["a"])


def read_new(schema, values, **spelling):
    return shown(NewData(schema, Spelling(**spelling)).parse(pd.DataFrame({"a": values})))


@pytest.mark.parametrize(
    ("text", "seconds"),
    {
        "8 days 07:12:00.5": 717_120.5,
        "-1 days +23:59:00": -60,
        "1 day, 2:00:00": 93_600,
        "1.02:00:00": 93_600,
        "200:13:00": 720_780,
        "-0:30": -1800,
        "1:23.45": 83.45,
        "18.00.00": 64_800,
        "18h30": 66_600,
        "18:30:00+01:00": 66_600,
        "6:30 PM": 66_600,
        "12:05 a.m.": 300,
        "12pm": 43_200,
        "PT1H30M": 5400,
        "P2DT0.5S": 172_800.5,
        "P1W": 604_800,
        "1h 30m": 5400,
        "2h5m3s": 7503,
        "1 hour and 2 minutes": 3720,
        "45m": 2700,
        "90 min": 5400,
        "1,5 h": 5400,
        "250 ms": 0.25,
    }.items(),
)
def test_a_duration_is_the_same_seconds_alone_and_beside_others(text, seconds):
    assert_numbers([text], [seconds])
    assert_numbers([text, "2 h", "0", "NA"], [seconds, 7200, 0, NAN])


@QUICK
@given(st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=5))
def test_durations_in_any_type(milliseconds):
    typed = pd.Series(pd.to_timedelta(milliseconds, "ms"))
    objects = pd.Series([value.to_pytimedelta() for value in typed], dtype=object)
    iso = [("-" if value < pd.Timedelta(0) else "") + abs(value).isoformat() for value in typed]
    for form in (
        typed,
        typed.astype(str),
        objects,
        objects.map(str),
        iso,
        typed.astype(pd.ArrowDtype(pa.duration("ms"))),
    ):
        assert_numbers(form, np.array(milliseconds) / 1000)


def test_times_as_objects_in_arrow_and_in_a_workbook():
    times = [datetime.time(18, 30), None, datetime.time(0, 0, 1, 500_000)]
    pd.DataFrame({"a": times, "b": 1}).to_parquet("t.parquet")
    for form in times, pd.array(times, pd.ArrowDtype(pa.time64("us"))), read_table("t.parquet", Reading()).a:
        assert_numbers(form, [66_600, NAN, 1.5])
    book = pytest.importorskip("openpyxl").Workbook()
    for row in ["at", "took"], [times[0], datetime.timedelta(days=8, hours=1)], [times[2], datetime.timedelta(0, 60)]:
        book.active.append(row)
    book.save("t.xlsx")
    assert parse_table(read_table("t.xlsx", Reading()), Spelling()).values.tolist() == [[66_600, 694_800], [1.5, 60]]


def test_dotted_times_and_dotted_dates_are_told_apart():
    assert_numbers(["10.05.00", "18.30.15", "00.10.00"], [36_300, 66_615, 600])
    assert read(["01.02.24", "03.04.24"]) == ("date", [1_706_745_600, 1_712_102_400])
    assert read([f"{day:02}.02.24" for day in range(1, 12)] + ["00.00.00"])[0] == "date"


def test_units_that_are_not_converted():
    assert_numbers(["5 m", "1.5 m"], [5, 1.5])
    assert parse_column(pd.Series(["12 days", "3 days"], name="y"), Spelling())[1].tolist() == [12, 3]
    assert_numbers([*map(str, range(9)), "12:30"], [*range(9), NAN])


@pytest.mark.parametrize(
    ("text", "amount"),
    {
        "USD 512.30": 512.3,
        "512,30 EUR": 512.3,
        "1.512,30\u00a0zł": 1512.3,
        "R$ 12": 12,
        "CHF 1'200.50": 1200.5,
        "-USD 5": -5,
        "GBP -0.5": -0.5,
        "(EUR 7)": -7,
        "Rs. 1,20,000": 120_000,
        "₹500": 500,
        "12 dollars": 12,
        wide("1200") + "円": 1200,
        wide("-3.5"): -3.5,
    }.items(),
)
def test_amounts(text, amount):
    assert_numbers([text, "3"], [amount, 3])


@pytest.mark.parametrize("form", ["A10{}", "s{}", "CUST 001{}", "ID {}", "Q{}", "Room {}", "rs{}", "CAD00{}", "P{}"])
def test_codes_stay_categories(form):
    assert read([form.format(i) for i in range(1, 5)])[0] in ("category", "code")


def test_leading_zeros_mark_a_code_unless_they_pad_a_quantity():
    assert read(["01234", "10115", None]) == ("category", ["01234", "10115", None])
    assert read([f"{code:05}" for code in range(1000, 99_999, 300)])[0] == "category"
    assert_numbers(["01", "12"], [1, 12])
    assert_numbers(["007.5", "010.0"], [7.5, 10])
    assert_numbers([f"{amount:06}" for amount in range(0, 9000, 7)], range(0, 9000, 7))
    assert read_new(schema_of(["01234", "10115", "80331"]), ["1234", "10115.0"]) == ["01234", "10115"]


@pytest.mark.parametrize(
    ("fellows", "is_label"),
    [
        ("EU AS", True),
        ("EU", True),
        ("NO SE DK", True),
        ("EMEA APAC", True),
        ("yes no", False),
        ("YES NO", False),
        ("OK KO", False),
        ("M F", False),
        ("basic premium", False),
        ("10 20", False),
        ("2024-01-01", False),
        ("", False),
    ],
)
def test_na_is_a_label_if_it_looks_like_its_fellows(fellows, is_label):
    values = ["NA", "N/A", *fellows.split()]
    assert (read(values)[1][0] == "NA") == is_label
    assert cells.is_filled(pd.Series(values)).tolist()[:2] == [is_label, False]


def test_na_is_a_class_unless_it_is_named_as_missing():
    simple_table(90).assign(y=["NA", "EU", "AS"] * 30).to_csv("t.csv", index=False)
    assert ingested("t.csv")[0].metadata.target.classes == ["AS", "EU", "NA"]
    assert read(["NA", "EU", "AS"], missing=["NA"])[1] == [None, "EU", "AS"]


@pytest.mark.parametrize("fellows", [["EU", "AS"], ["EU"], ["EMEA", "APAC"]])
def test_new_data_has_the_label_na_if_the_training_data_had(fellows):
    schema = schema_of(["NA", *fellows])
    assert read_new(schema, ["NA"]) == ["NA"]
    assert read_new(schema, ["NA", "", None]) == ["NA", None, None]


def test_new_data_has_no_label_na_if_the_training_data_had_none():
    assert read_new(schema_of(["NA", "basic", "Na", "plus"]), ["NA", "EU", "AS"]) == [None, "eu", "as"]


def test_unicode_forms_are_one_text():
    assert read(["café", DECOMPOSED.upper(), wide("tea"), "tea"])[1] == ["café", "café", "tea", "tea"]
    assert ColumnNames([DECOMPOSED]).get("Café") == DECOMPOSED
    assert read_new(schema_of([DECOMPOSED, "tea"]), ["café", DECOMPOSED]) == ["café", "café"]
    assert read(["10²", "10³"])[0] == "category"


@pytest.mark.parametrize("stored", ["format-1", "format-2"])
def test_earlier_formats_read_cells_as_they_did(stored):
    folder = ROOT / "tests" / "stored" / stored
    assert Schema.model_validate_json(next(folder.rglob("schema.json")).read_bytes()).legacy_cells
    metadata = DatasetMetadata.model_validate_json(next(folder.rglob("dataset.json")).read_bytes())
    assert Schema.of(metadata, list(metadata.encoding.features)).legacy_cells


def test_the_reading_of_earlier_formats():
    numbers = schema_of(["1.5", "2.5", "4"]).model_copy(update={"legacy_cells": True})
    assert read_new(numbers, ["90 min"]) == [90]
    np.testing.assert_array_equal(read_new(numbers, ["1", "USD 5", "1:30"]), [1, NAN, NAN])
    levels = schema_of(["café", "tea"]).model_copy(update={"legacy_cells": True})
    assert read_new(levels, [DECOMPOSED, "NA", "USD 5"]) == [DECOMPOSED, None, "usd 5"]


def test_texts_named_as_missing_go_before_the_kind_is_inferred():
    assert_numbers(["1", "Refused", "refused ", "2"], [1, NAN, NAN, 2], missing=["refused"])
    assert_numbers(["1", "-999", None], [1, NAN, NAN], missing=[-999])
    assert read(pd.Categorical([1, 9, 2]), missing=[9])[1] == ["1", None, "2"]
    schema = schema_of(["basic", "plus", "refused"], missing=["refused"])
    assert read_new(schema, ["refused", "plus", "void"], missing=["void"]) == [None, "plus", None]


def test_a_category_of_integers_stays_one_in_parquet(monkeypatch):
    monkeypatch.setattr(frames, "MAX_BATCH_ROWS", 2)
    pd.DataFrame({"a": pd.Categorical([100, 200, None, 2**60 + 1, 300]), "b": range(5)}).to_parquet("t.parquet")
    table = parse_table(read_table("t.parquet", Reading()), Spelling())
    assert shown(table) == ["100", "200", None, str(2**60 + 1), "300"]
    assert [column.declared for column in table.columns] == [True, False]


@pytest.mark.parametrize("form", ["frame", "text", "array", "sparse"])
def test_the_setting_categorical(form):
    x, names = np.array([[0.5, 10, 0], [0, 0, 1], [2, 10, 3]]), ["a", "shop", "c"]
    given = Selecting(categorical=["Shop", "gone"], ignore=["gone"])
    frame = pd.DataFrame(x, columns=names).astype({"shop": int})
    if form in ("frame", "text"):
        table = parse_table(frame.astype(str) if form == "text" else frame, given)
    else:
        table = parse_matrix(sparse.csr_array(x) if form == "sparse" else x, names, given)
    assert [shown(table, j) for j in range(3)] == [[0.5, 0, 2], ["10", "0", "10"], [0, 1, 3]]
    assert [column.declared for column in table.columns] == [False, True, False]
    assert x[0, 1] == 10


def test_categorical_may_name_the_target_but_no_unknown_column():
    given = Settings(data="t.csv", target="y", categorical=["y"])
    assert not parse_table(pd.DataFrame({"shop": [1]}), given).columns[0].declared
    assert parse_column(pd.Series([1, 2], name="y"), given)[0].is_category
    with pytest.raises(AmberError, match=r"no column 'shp'.*'shop'"):
        parse_table(pd.DataFrame({"shop": [1]}), Selecting(categorical=["shp"]))
