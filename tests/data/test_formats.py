"""Each format gives the table of the plain CSV, and one that cannot be read is refused by name."""

import bz2
import gzip
import json
import lzma
import math
import pickle
import sqlite3
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.datasets import dump_svmlight_file

from amber_lib import AmberError
from amber_lib.data.columns.table import parse_table
from amber_lib.data.readers import frames
from amber_lib.data.readers.files import read_batches, read_table
from amber_lib.settings import Reading
from tests.data.test_files import content
from tests.support import amber, churn_table, simple_table

FRAME = churn_table(60).replace({"plus": "café, plus"})
CSV = FRAME.to_csv(index=False)
HEADER, *LINES = CSV.splitlines()
JSON_LINES = FRAME.to_json(orient="records", lines=True)


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def arrow_stream(path):
    table = pa.table(FRAME)
    with pa.ipc.new_stream(str(path), table.schema) as stream:
        stream.write_table(table, 25)


def ibm_float(value):
    if np.isnan(value) or value == 0:
        return (b"." if value else b"\0") + bytes(7)
    exponent = math.floor(math.log(abs(value), 16)) + 1
    return bytes([128 * (value < 0) + 64 + exponent]) + int(abs(value) / 16.0**exponent * 2**56).to_bytes(7, "big")


def sas_transport(path):
    """Version 5 of the format, with numbers of 8 bytes and texts of 16."""

    def header(kind, digits="0" * 30):
        return f"HEADER RECORD*******{kind:8}HEADER RECORD!!!!!!!{digits}  ".encode()

    def records(data):
        return data + b" " * (-len(data) % 80)

    day, described, position = "01JAN24:00:00:00", b"", 0
    for j, (name, dtype) in enumerate(FRAME.dtypes.items()):
        kind, size = (2, 16) if dtype.kind == "O" else (1, 8)
        described += struct.pack(">hhhh8s68xl52x", kind, 0, size, j + 1, name.ljust(8).encode(), position)
        position += size
    cells = [c.ljust(16).encode("latin-1") if isinstance(c, str) else ibm_float(c) for c in FRAME.to_numpy().ravel()]
    parts = [
        header("LIBRARY"),
        f"{'SAS     SAS     SASLIB  9.4':64}{day}{day:80}".encode(),
        header("MEMBER", "0" * 17 + "1600000000140") + header("DSCRPTR"),
        f"{'SAS     T       SASDATA 9.4':64}{day}{day:80}".encode(),
        header("NAMESTR", f"{FRAME.shape[1]:010}" + "0" * 20) + records(described),
        header("OBS") + records(b"".join(cells)),
    ]
    path.write_bytes(b"".join(parts))


def arff(path):
    kinds = {"customer": "STRING", "joined": 'date "yyyy-MM-dd"', "visits": "integer"}
    lines = ["% a comment", "@RELATION\t'a table'"]
    for name, series in FRAME.items():
        levels = "{" + ", ".join(map(repr, series.unique())) + "}"
        lines.append(f"@attribute\t'{name}' {kinds.get(name, 'real' if series.dtype == float else levels)}")
    rows = FRAME.to_csv(index=False, header=False, quotechar="'", na_rep="?")
    path.write_text("\n".join([*lines, "@data", rows]), "utf-8")


def aligned(path):
    quoted = FRAME.replace({"café, plus": '"café, plus"'})
    path.write_text(quoted.to_string(index=False), "utf-8")


WRITERS = {
    "spaces.data": lambda path: FRAME.to_csv(path, sep=" ", index=False),
    "spaces.csv": lambda path: FRAME.to_csv(path, sep=" ", index=False),
    "decimal commas.txt": lambda path: FRAME.to_csv(path, sep=" ", decimal=",", index=False),
    "aligned.txt": aligned,
    "t.zip": lambda path: zipped(path, {"d/t.CSV": CSV, "__MACOSX/d/._t.CSV": "x", ".DS_Store": "", "README.txt": "x"}),
    "parquet.zip": lambda path: zipped(path, {"t.parquet": FRAME.to_parquet()}),
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "t.csv.bz2": lambda path: path.write_bytes(bz2.compress(CSV.encode())),
    "t.csv.xz": lambda path: path.write_bytes(lzma.compress(CSV.encode())),
    "t.jsonl": lambda path: path.write_text(JSON_LINES),
    "t.jsonl.gz": lambda path: path.write_bytes(gzip.compress(JSON_LINES.encode())),
    "lines.json": lambda path: path.write_text(JSON_LINES),
    "array.json": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "t.feather": lambda path: FRAME.to_feather(path, chunksize=25),
    "polars.arrow": lambda path: pl.from_pandas(FRAME).write_ipc(path),
    "t.arrows": arrow_stream,
    "t.orc": lambda path: FRAME.to_orc(path),
    "t.arff": arff,
    "t.dta": lambda path: FRAME.to_stata(path, write_index=False),
    "t.xpt": sas_transport,
    "parquet without an ending": lambda path: FRAME.to_parquet(path),
}


@pytest.fixture
def clean():
    FRAME.to_parquet("clean.parquet")
    return content("clean.parquet")


@pytest.mark.parametrize("spell", [str.lower, str.upper])
@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_table(name, spell, clean, monkeypatch):
    monkeypatch.setattr(frames, "MAX_BATCH_ROWS", 25)
    WRITERS[name](Path(spell(name)))
    assert content(spell(name)) == clean


@pytest.mark.parametrize(
    "name", ["t.zip", "t.csv.xz", "t.jsonl", "array.json", "t.feather", "t.arff", "t.dta", "t.xpt"]
)
def test_each_format_is_refused_when_cut_off(name):
    WRITERS[name](path := Path(name))
    path.write_bytes(path.read_bytes()[:-33])
    with pytest.raises(AmberError, match="cut off"):
        content(name)


@pytest.mark.parametrize(
    "text", ["name\nAnn Lee\nBo Li\n", "seen at\n2024-01-01 10:00\n", "wait\n1 day 2:00\n2 days 3:00\n"]
)
def test_spaces_within_a_single_column_separate_nothing(text):
    Path("t.csv").write_text(text)
    assert read_table("t.csv", Reading()).shape == (text.count("\n") - 1, 1)


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t"])
def test_a_title_and_a_footer_with_as_many_words_as_a_row_do_not_make_spaces_the_separator(separator):
    rows = f"full name{separator}seen at\n" + f"Ann Lee{separator}2024-01-01 10:00\n" * 20
    Path("t.csv").write_text(f"Sales in March\n{rows}Source: a survey\n")
    assert read_table("t.csv", Reading()).shape == (20, 2)


def test_a_table_from_numpy_with_a_footer_as_wide_as_its_rows():
    np.savetxt("t.txt", np.ones((5, 3)), header="a b c")
    Path("t.txt").write_text(Path("t.txt").read_text() + "Source: a survey\n")
    assert content("t.txt") == {name: ("number", [], [1] * 5) for name in "abc"}


def test_nested_json_fields_and_fields_that_some_records_lack(monkeypatch):
    monkeypatch.setattr(frames, "MAX_BATCH_ROWS", 1)
    records = [{"id": 2**60 + 1, "user": {"home": {"town": "Porto"}}, "v": [1, 2]}, {"user": None, "late": True}]
    Path("t.jsonl").write_text("\n\n".join(map(json.dumps, records)))
    assert read_table("t.jsonl", Reading()).fillna("").to_dict("list") == {
        "id": [str(2**60 + 1), ""],
        "user.home.town": ["Porto", ""],
        "v.0": ["1", ""],
        "v.1": ["2", ""],
        "late": ["", "True"],
    }


def test_declared_categories_of_numbers_stay_categories():
    frame = pd.DataFrame({"shop": pd.Categorical([10, 20, 10]), "n": [0, 1.5, 0]})
    frame.to_feather("t.feather")
    frame.assign(shop=[1, 20, 1]).to_stata("t.dta", write_index=False, value_labels={"shop": {1: "10"}})
    Path("t.arff").write_text(
        "@relation r\n@attribute shop {10,20}\n@attribute n numeric\n@data\n{}\n{0 20, 1 1.5}\n10,0"
    )
    for name in "t.feather", "t.dta", "t.arff":
        assert content(name) == {"shop": ("code", ["10", "20"], [0, 1, 0]), "n": ("number", [], [0, 1.5, 0])}
        assert parse_table(read_table(name, Reading()), Reading()).columns[0].declared


@pytest.mark.parametrize("name", ["t.libsvm", "t.txt"])
@pytest.mark.parametrize("first", [0, 1])
def test_libsvm_columns_have_the_numbers_in_the_file(name, first):
    dump_svmlight_file([[1, 2, 3], [0, 0.5, 0]], [1, -1], name, zero_based=first == 0)
    columns = {f"f{first + j}": values for j, values in enumerate([[1, 0], [2, 0.5], [3, 0]])}
    assert read_table(name, Reading()).to_dict("list") == {"label": [1, -1], **columns}


@pytest.mark.slow
def test_a_libsvm_file_to_apply_to_may_not_mention_a_column():
    frame = simple_table(200, 3)
    dump_svmlight_file(frame[["x2", "x1", "x0"]], frame.y, "t.svm", zero_based=False)
    amber("select t.svm --target label --keep 2 --out run")
    Path("new.svm").write_text("0 2:0.5\n")
    amber("apply run new.svm --out out.csv")
    assert pd.read_csv("out.csv").to_dict("list") == {"f2": [0.5], "f3": [0]}


FOOTERS = [
    "Total amount in group 1: 12345\n",
    "\nSource: a survey",
    "Source: a survey, 2024\n\nNotes\n1 provisional\n",
    '\n"Source: a survey, 2024"\n',
    "  \n(60 rows)\n\n",
    "\nC\n",
    "Total,1800.5,,,,,180,,,\n# end\n",
]


@pytest.mark.parametrize("title", ["", "\nAn export\n\n"])
@pytest.mark.parametrize("footer", [*FOOTERS, ",,,,,,,,,\nSource: a survey,,,,,,,,,\nC,,,,,,,,,\n"])
def test_a_footer_is_passed_over(title, footer, clean):
    Path("t.csv").write_text(title + CSV.replace("\nC-0-9,", "\n\n \nC-0-9,") + footer, "utf-8")
    assert content("t.csv") == clean


def test_a_footer_in_a_workbook_in_spaced_text_and_when_scoring(clean):
    pd.concat([FRAME, pd.DataFrame({"customer": [None, "Source: a survey"]})]).to_excel("t.xlsx", index=False)
    Path("t.txt").write_text(FRAME.to_csv(sep=" ", index=False) + "Source: a survey\n", "utf-8")
    assert content("t.xlsx") == content("t.txt") == clean
    Path("t.csv").write_text(CSV + FOOTERS[0], "utf-8")
    assert sum(map(len, read_batches("t.csv", Reading(), every_row=True))) == 60


@pytest.mark.parametrize("above", [1, 59])
def test_a_note_with_data_below_it_is_refused(above):
    Path("t.csv").write_text("\n\n".join([HEADER, *LINES[:above], "Part two: more", *LINES[above:]]), "utf-8")
    with pytest.raises(AmberError, match="has 1 cells"):
        content("t.csv")


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(["CUST-{}", "Ann Lee", "{}.5", "2024-01-01 10:{}", "north"]), st.integers(1, 30))
def test_a_row_that_is_cut_off_anywhere_is_no_footer(form, length):
    rows = [f"{form.format(i)},{i},x" for i in range(10, 40)]
    Path("t.csv").write_text("\n".join(["a,b,c", *rows, rows[0][:-2][:length]]))
    with pytest.raises(AmberError, match="cut off"):
        content("t.csv")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("t.SAV", b"\0", "SPSS"),
        ("t.csv", b"$FL2@(#) IBM SPSS", "SPSS"),
        ("t.rds", gzip.compress(b"X\n\0\0\0\3"), "R data"),
        ("t.RData", b"\xfd7zXZ\0", "R data"),
        ("t.bin", b"\x89HDF\r\n\x1a\n", "HDF5"),
        ("t.mat", b"MATLAB 5.0 MAT-file", "MATLAB"),
        ("t.csv", b"%PDF-1.7", "PDF"),
        ("t.xls", b"<html><table>", "HTML"),
        ("t.avro", b"Obj\1", "Avro"),
        ("t.docx", b"PK\3\4", "Word"),
        ("t.png", b"\x89PNG", "PNG image"),
        ("t.7z", b"7z\xbc\xaf", "7z archive.*Unpack"),
        ("t.tar.gz", gzip.compress(bytes(600)), "tar archive"),
        ("t.pkl", pickle.dumps(FRAME), "pickle"),
        ("t.pickle", pickle.dumps([1, 2]), "pickle"),
        ("t.json", b'{\n "a": [1, 2]\n}', "one JSON object"),
        ("t.json", FRAME.to_json().encode(), "one JSON object"),
        ("t.arff", b"@relation r\n@attribute bag relational\n", "relational"),
        ("t.bin", bytes(range(256)) * 9, "no text table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(name, data, message):
    Path(name).write_bytes(data)
    with pytest.raises(AmberError, match=message) as refusal:
        content(name)
    assert "cut off" not in str(refusal.value)
    assert "encoding" not in str(refusal.value)


def test_a_database_and_a_zip_of_several_tables_are_refused():
    database = sqlite3.connect("t.db")
    FRAME.to_sql("t", database)
    database.close()
    with pytest.raises(AmberError, match="SQLite database"):
        content("t.db")
    zipped("t.zip", {"train.csv": CSV, "test.csv": CSV})
    with pytest.raises(AmberError, match=r"several files: 'train.csv', 'test.csv'. Unpack"):
        content("t.zip")
