"""Data and run folders in Cloud Storage."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

from amber_lib.data.readers.files import read_table
from amber_lib.data.readers.sources import fingerprint
from amber_lib.settings import Reading
from amber_lib.storage import storage_for
from tests.support import amber, simple_table

TABLE = simple_table()


def names(bucket, prefix):
    return {blob.name.removeprefix(prefix) for blob in bucket.list_blobs(prefix=prefix)}


def test_a_file_a_prefix_and_a_glob_over_several_pages(bucket):
    for i in range(8):
        bucket.blob(f"t/day={i // 4}/{i}.parquet").upload_from_string(TABLE[50 * i : 50 * i + 50].to_parquet())
    for name in ("t/_SUCCESS", "t/_tmp/9.parquet", "t2/0.parquet", "t.parquet.bak"):
        bucket.blob(name).upload_from_string(b"not a table")
    bucket.blob("t.parquet").upload_from_string(TABLE.to_parquet())
    for name in ("t.parquet", "t", "t/", "t/day*/*.parquet", "t/**/[0-7].parquet"):
        pd.testing.assert_frame_equal(read_table(f"{bucket.uri}/{name}", Reading())[list(TABLE)], TABLE)
    assert read_table(f"{bucket.uri}/t", Reading()).day.tolist() == ["0"] * 200 + ["1"] * 200
    assert "no file" in amber("run --target y", f"{bucket.uri}/t/*.parquet", status=2).output

    before = fingerprint(f"{bucket.uri}/t")
    bucket.blob("t/day=1/7.parquet").upload_from_string(TABLE[350:].to_parquet())
    assert fingerprint(f"{bucket.uri}/t") == before
    bucket.blob("t/day=1/7.parquet").upload_from_string((TABLE[350:] + 1).to_parquet())
    assert fingerprint(f"{bucket.uri}/t") != before


def test_changed_data_of_equal_size_is_noticed_though_the_listing_has_no_hashes(bucket):
    blob, uri = bucket.blob("encrypted/t.csv"), f"{bucket.uri}/encrypted/t.csv"
    blob.upload_from_string("x,y\n1,0\n")
    assert [(found.md5_hash, found.crc32c) for found in bucket.list_blobs()] == [(None, None)]
    before = fingerprint(uri)
    assert fingerprint(uri) == before
    blob.upload_from_string("x,y\n2,1\n")
    assert fingerprint(uri) != before


def test_a_run_folder_in_a_bucket(bucket):
    bucket.blob("t.csv").upload_from_string(TABLE.to_csv(index=False))
    bucket.blob("mine/notes.txt").upload_from_string("mine")
    data, run = f"{bucket.uri}/t.csv", f"{bucket.uri}/run"
    assert f"Saved in {run}" in amber(f"run {data} --target y --keep 2 --counts 2 --out {run}").output
    assert set(json.loads(bucket.blob("run/summary.json").download_as_bytes())["selected"]) == {"x0", "x1"}
    assert not [name for name in names(bucket, "run/") if "unfinished" in name]

    amber(f"apply {run} {data} --predict --out {bucket.uri}/new.parquet")
    assert (
        pd.read_parquet(io.BytesIO(bucket.blob("new.parquet").download_as_bytes())).prediction == TABLE.y
    ).mean() > 0.9
    assert "the data itself" in amber(f"apply {run} {data} --out {data} --overwrite", status=2).output

    assert f"{run} holds another run" in amber(f"select {data} --target y --keep 1 --out {run}", status=2).output
    assert "other files" in amber(f"select {data} --target y --overwrite --out {bucket.uri}/mine", status=2).output
    assert names(bucket, "mine/") == {"notes.txt"}
    amber(f"select {data} --target y --keep 1 --out {run} --overwrite")
    assert not names(bucket, "run/model/")
    assert bucket.blob("run/selected.txt").download_as_text() in ("x0\n", "x1\n")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere", "no bucket 'nowhere'"),
        ("forbidden", "may not use"),
        ("unknown-user", "missing or were refused"),
        ("", "not an address"),
    ],
)
@pytest.mark.parametrize(
    "words", ["run {} --target y", "run t.csv --target y --out {}", "reselect t.csv --target y --store {}"]
)
def test_a_bad_bucket_is_refused_at_the_start(storage_server, words, name, message):
    TABLE.to_csv("t.csv")
    printed = amber(words.format(f"gs://{name}/x"), status=2).output
    assert message in printed
    assert "Read and" not in printed


@pytest.fixture(params=["disk", "bucket"])
def root(request):
    return str(Path("root").resolve()) if request.param == "disk" else request.getfixturevalue("bucket").uri


def test_a_conditional_write_loses_to_an_earlier_one(root):
    storage, address = storage_for(root), f"{root}/store/current.json"
    assert storage.read(address) is None
    assert storage.replace(address, b"a", None)
    assert not storage.replace(address, b"b", None)
    assert storage.replace(address, b"c", b"a")
    assert not storage.replace(address, b"d", b"a")
    assert storage.read(address) == b"c"


def test_a_disk_and_a_bucket_behave_alike(root):
    storage = storage_for(root)
    storage.check_writable(f"{root}/new")
    for name in ("a/1.csv", "a/deep/2.csv", "ab/3.csv"):
        storage.write(f"{root}/{name}", name.encode())
    assert sorted(file.name for file in storage.files_below(f"{root}/a")) == ["1.csv", "deep/2.csv"]
    assert sorted(file.address for file in storage.glob(f"{root}/a*/*.csv")) == [f"{root}/a/1.csv", f"{root}/ab/3.csv"]
    assert storage.find(f"{root}/a") is None
    before = storage.checksum(storage.find(f"{root}/a/1.csv"))

    def write_and_fail():
        with storage.writing(f"{root}/a/1.csv") as path:
            path.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_fail()
    with storage.reading(f"{root}/a/1.csv") as path:
        assert (path.name, path.read_text()) == ("1.csv", "a/1.csv")
    with storage.writing(f"{root}/a/1.csv") as path:
        path.write_text("whole")
    assert storage.checksum(storage.find(f"{root}/a/1.csv")) != before
    for _ in range(2):
        storage.delete(f"{root}/a/1.csv")
    assert len(storage.files_below(root)) == 2


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_glob_keeps_the_partition_columns(root, suffix):
    for year, part in ((2023, TABLE[:100]), (2024, TABLE[100:])):
        content = part.to_parquet(index=False) if suffix == "parquet" else part.to_csv(index=False).encode()
        storage_for(root).write(f"{root}/job=7/t/year={year}/shop=a%20b/0.{suffix}", content)
    table = read_table(f"{root}/job=7/t/*/*/*.{suffix}", Reading())
    assert (list(table)[len(TABLE.columns) :], table.shop[0]) == (["year", "shop"], "a b")
    assert table.year.tolist() == ["2023"] * 100 + ["2024"] * 300
    assert set(read_table(f"{root}/job=7/t/year=2024/**/*.{suffix}", Reading()).year) == {"2024"}
