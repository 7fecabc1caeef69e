"""Data and run folders in Cloud Storage and in S3."""

import gzip
import io
import json
import os
import re
from pathlib import Path

import pandas as pd
import pytest

from amber_lib.data.readers.files import read_table
from amber_lib.data.readers.sources import fingerprint
from amber_lib.settings import Reading
from amber_lib.storage import storage_for
from tests.support import amber, simple_table

TABLE = simple_table()


class Objects:
    """A bucket of either kind, through the service's own client."""

    def __init__(self, bucket):
        self._bucket, self.uri, self._is_s3 = bucket, bucket.uri, bucket.uri.startswith("s3")

    def __setitem__(self, name, content):
        if self._is_s3:
            encoding = {"ContentEncoding": "gzip"} if name.startswith("encoded/") else {}
            self._bucket.put_object(Key=name, Body=content, **encoding)
        else:
            self._bucket.blob(name).upload_from_string(content)

    def __getitem__(self, name):
        if self._is_s3:
            return self._bucket.Object(name).get()["Body"].read()
        return self._bucket.blob(name).download_as_bytes()

    def names(self, prefix):
        if self._is_s3:
            found = [item.key for item in self._bucket.objects.filter(Prefix=prefix)]
        else:
            found = [blob.name for blob in self._bucket.list_blobs(prefix=prefix)]
        return {name.removeprefix(prefix) for name in found} - {""}


@pytest.fixture(params=["bucket", "s3_bucket"])
def objects(request):
    return Objects(request.getfixturevalue(request.param))


def test_a_file_a_prefix_and_a_glob_over_several_pages(objects, monkeypatch):
    monkeypatch.setattr("amber_lib.storage.bucket.PAGE_SIZE", 3)
    for i in range(8):
        objects[f"t/day={i // 4}/{i}.parquet"] = TABLE[50 * i : 50 * i + 50].to_parquet()
    for name in ("t/_SUCCESS", "t/_tmp/9.parquet", "t2/0.parquet", "t.parquet.bak"):
        objects[name] = b"not a table"
    objects["t.parquet"] = TABLE.to_parquet()
    for name in ("t.parquet", "t", "t/", "t/day*/*.parquet", "t/**/[0-7].parquet"):
        pd.testing.assert_frame_equal(read_table(f"{objects.uri}/{name}", Reading())[list(TABLE)], TABLE)
    assert read_table(f"{objects.uri}/t", Reading()).day.tolist() == ["0"] * 200 + ["1"] * 200
    assert "no file" in amber("run --target y", f"{objects.uri}/t/*.parquet", status=2).output

    before = fingerprint(f"{objects.uri}/t")
    objects["t/day=1/7.parquet"] = TABLE[350:].to_parquet()
    assert fingerprint(f"{objects.uri}/t") == before
    objects["t/day=1/7.parquet"] = (TABLE[350:] + 1).to_parquet()
    assert fingerprint(f"{objects.uri}/t") != before


@pytest.mark.parametrize(
    ("name", "layers"), [("encoded/t.csv.gz", 1), ("encoded/t.csv.gz", 2), ("encoded/t.csv", 1), ("t.csv.gz", 1)]
)
def test_a_table_is_read_whatever_its_content_encoding(objects, name, layers):
    content = b"x,y\n1,a\n2,b\n"
    for _ in range(layers):
        content = gzip.compress(content)
    objects[name] = content
    assert read_table(f"{objects.uri}/{name}", Reading()).to_dict("list") == {"x": ["1", "2"], "y": ["a", "b"]}


def test_changed_data_of_equal_size_is_noticed_though_the_listing_has_no_hashes(bucket):
    blob, uri = bucket.blob("encrypted/t.csv"), f"{bucket.uri}/encrypted/t.csv"
    blob.upload_from_string("x,y\n1,0\n")
    assert [(found.md5_hash, found.crc32c) for found in bucket.list_blobs()] == [(None, None)]
    before = fingerprint(uri)
    assert fingerprint(uri) == before
    blob.upload_from_string("x,y\n2,1\n")
    assert fingerprint(uri) != before


def test_a_run_folder_in_a_bucket(objects):
    objects["t.csv"], objects["mine/notes.txt"] = TABLE.to_csv(index=False).encode(), b"mine"
    data, run = f"{objects.uri}/t.csv", f"{objects.uri}/run"
    assert f"Saved in {run}" in amber(f"run {data} --target y --keep 2 --counts 2 --out {run}").output
    assert set(json.loads(objects["run/summary.json"])["selected"]) == {"x0", "x1"}
    assert not [name for name in objects.names("run/") if "unfinished" in name]

    amber(f"apply {run} {data} --predict --out {objects.uri}/new.parquet")
    assert (pd.read_parquet(io.BytesIO(objects["new.parquet"])).prediction == TABLE.y).mean() > 0.9
    assert "the data itself" in amber(f"apply {run} {data} --out {data} --overwrite", status=2).output

    assert f"{run} holds another run" in amber(f"select {data} --target y --keep 1 --out {run}", status=2).output
    assert "other files" in amber(f"select {data} --target y --overwrite --out {objects.uri}/mine", status=2).output
    assert objects.names("mine/") == {"notes.txt"}
    amber(f"select {data} --target y --keep 1 --out {run} --overwrite")
    assert not objects.names("run/model/")
    assert objects["run/selected.txt"] in (b"x0\n", b"x1\n")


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


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({}, "S3 has no bucket 'nowhere'"),
        ({"AWS_SECRET_ACCESS_KEY": "hunter2"}, "missing or were refused"),
        ({"AWS_ACCESS_KEY_ID": "unknown"}, "missing or were refused"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "missing or were refused"),
        ({"AWS_ACCESS_KEY_ID": "reader"}, "may not use"),
        ({"AWS_ENDPOINT_URL": "http://me:hunter2@127.0.0.1:1", "AWS_MAX_ATTEMPTS": "1"}, "Cannot reach S3"),
        ({"AWS_ENDPOINT_URL": "127.0.0.1:1"}, "Check the AWS_ variables"),
    ],
)
def test_a_bad_s3_store_is_refused_at_the_start(s3_bucket, variables, message, monkeypatch):
    TABLE.to_csv("t.csv")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    printed = amber(f"reselect t.csv --target y --store {s3_bucket.uri if variables else 's3://nowhere'}/x", status=2)
    assert message in printed.output
    assert not re.search("hunter2|Read and", printed.output)


def test_a_large_file_goes_to_s3_in_parts_and_comes_back_whole(s3_bucket):
    storage, address, content = storage_for(s3_bucket.uri), f"{s3_bucket.uri}/a b+c%/é.bin", os.urandom(9 * 2**20)
    with storage.writing(address) as path:
        path.write_bytes(content)
    assert storage.find(address).checksum.endswith('-2"')
    with storage.reading(address) as path:
        assert path.read_bytes() == content


@pytest.fixture(params=["disk", "bucket", "s3_bucket"])
def root(request):
    return str(Path("root").resolve()) if request.param == "disk" else request.getfixturevalue(request.param).uri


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
