"""Files as people save them give the clean file's table, or a message that names the cause."""

import csv
import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from amber_lib import AmberError
from amber_lib.data.columns.table import parse_table
from amber_lib.data.readers.files import read_table
from amber_lib.data.readers.sources import fingerprint
from amber_lib.settings import Reading
from tests.support import churn_table

FRAME = churn_table(60).rename(columns={"tenure": "durée"}).replace({"plus": "café, plus"})
CLEAN = FRAME.to_csv(index=False)
SEMICOLONS = FRAME.to_csv(index=False, sep=";", decimal=",")
HEADER, *LINES = CLEAN.splitlines()


def content(path, **reading):
    table = parse_table(read_table(str(path), Reading(**reading)), Reading())
    return {
        c.name: (c.kind, list(c.levels), np.nan_to_num(table.column(j), nan=-1).tolist())
        for j, c in enumerate(table.columns)
    }


@pytest.fixture
def clean():
    FRAME.to_parquet("clean.parquet")
    return content("clean.parquet")


TEXTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "all quoted": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "no last newline": CLEAN.rstrip(),
    "empty rows": "\n\n" + "\n\n,,,,,,,,,\n".join([HEADER, *LINES]) + "\n  \n,,\n",
    "title": "Churn export, March\n\n" + CLEAN,
    "padded title": "Churn export;;;;;;;;;\nSaved;01.03.2024;;;;;;;;\n;;;;;;;;;\n" + SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + "".join(f"{line},\n" for line in LINES),
    "spaces around cells": SEMICOLONS.replace(";", " ; "),
    "repeated header": "\n".join([HEADER, *LINES[:30], HEADER, *LINES[30:]]),
    "total row": CLEAN + "Total,1800.5,,,,,180,,,\n",
}


@pytest.mark.parametrize("name", TEXTS)
def test_dialects(name, clean):
    Path("table.csv").write_bytes(TEXTS[name].encode())
    assert content("table.csv") == clean


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("zipped", [False, True])
def test_encodings(encoding, zipped, clean):
    path = Path("table.csv.gz" if zipped else "table.csv")
    path.write_bytes((gzip.compress if zipped else bytes)(SEMICOLONS.encode(encoding)))
    assert content(path) == clean


def test_an_accent_far_into_a_windows_file():
    Path("late.csv").write_bytes(("a,b\n" + "1,plain\n" * 300_000 + "2,café\n").encode("cp1252"))
    assert read_table("late.csv", Reading()).b.iloc[-1] == "café"


def test_a_named_encoding():
    Path("table.csv").write_bytes("miasto,n\nŁódź,1\n".encode("cp1250"))
    assert read_table("table.csv", Reading(encoding="cp1250")).miasto[0] == "Łódź"


def test_workbook_with_a_title_and_a_second_sheet(clean):
    with pd.ExcelWriter("book.xlsx") as book:
        FRAME.astype({"joined": "datetime64[s]"}).to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Churn export"
        pd.DataFrame({"note": ["by hand"]}).to_excel(book, sheet_name="Notes")
    assert content("book.xlsx", sheet="Data") == clean
    with pytest.raises(AmberError, match=r"'Data', 'Notes'.*--sheet"):
        content("book.xlsx")


def test_parquet_folder_glob_and_partitions(clean):
    Path("parts").mkdir()
    FRAME[:30].to_parquet("parts/a.parquet")
    FRAME.iloc[list(range(30, 60)), ::-1].to_parquet("parts/b.parquet", index=True)
    Path("parts/_unfinished.parquet").touch()
    assert content("parts") == content("parts/[ab].parquet") == clean
    FRAME.to_parquet("by_split", partition_cols=["split"])
    assert read_table("by_split", Reading()).split.value_counts().to_dict() == {"train": 48, "test": 12}
    before = fingerprint("by_split")
    Path("by_split/split=train").rename("by_split/split=val")
    assert fingerprint("by_split") != before


def test_no_header(clean):
    Path("table.data").write_text("\n".join(LINES), encoding="utf-8")
    assert content("table.data", no_header=True) == {f"c{j}": column for j, column in enumerate(clean.values(), 1)}


@pytest.mark.parametrize(
    "title", ["Sales, March", "Saved,2024-03-01,", "# by x, y, z\n# v2", "Sales, March\n\nBy, Ann"]
)
def test_a_title_that_is_nearly_as_wide_as_the_table(title):
    Path("narrow.csv").write_text(f"{title}\na,b,c\n" + "1,2,x\n" * 9)
    assert read_table("narrow.csv", Reading()).to_dict("list") == {"a": ["1"] * 9, "b": ["2"] * 9, "c": ["x"] * 9}


def test_row_names_without_a_header_cell():
    Path("r.tsv").write_text("a\tb\nr1\t1\t2\nr2\t3\t4\n")
    assert read_table("r.tsv", Reading()).to_dict("list") == {"c1": ["r1", "r2"], "a": ["1", "3"], "b": ["2", "4"]}


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("cut.csv", CLEAN.encode()[:-25], "row 61 has .* cut off"),
        ("label.csv", CLEAN.encode()[:-3], "ends in 'tra', so it seems to be cut off"),
        ("cut.csv.gz", gzip.compress(CLEAN.encode())[:-30], "cut off"),
        ("cut.parquet", FRAME.to_parquet()[:-30], "cut off"),
        ("cut.xlsx", b"PK\x03\x04", "cut off"),
        ("empty.csv", b"", "empty"),
        ("header.csv", b"a,b\n", "no rows"),
        ("twice.csv", b"a,b,a\n1,2,3\n", "More than one column is called 'a'"),
        ("binary.csv", bytes(range(256)) * 9, "Cannot read"),
        ("nul.csv", b"a,b\n1,x\0y\n2,z\n", "Cannot read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(name, data, message):
    Path(name).write_bytes(data)
    with pytest.raises(AmberError, match=message):
        content(name)
