"""A command fetches from a bucket what it reads, and no rows or other models."""

from pathlib import Path

import pandas as pd
import pytest

import amber_lib
from amber_lib.artifacts.run_folder import RunFolder
from amber_lib.cli.display import show_result
from amber_lib.storage import storage_for
from amber_lib.storage.bucket import BucketStorage
from tests.support import amber, drifting_table


@pytest.fixture
def fetched(monkeypatch):
    """The addresses that are downloaded, other than those of JSON records."""
    addresses, download = [], BucketStorage.download

    def noted(self, address, path):
        if not address.endswith(".json"):
            addresses.append(address)
        download(self, address, path)

    monkeypatch.setattr(BucketStorage, "download", noted)
    return addresses


def uploaded(folder, uri):
    for file in storage_for(folder).files_below(str(folder)):
        storage_for(uri).upload(Path(file.address), f"{uri}/{file.name}")
    return uri


def below(addresses, *folders):
    return {Path(address).name for address in addresses if Path(address).parent.name in folders}


def test_the_closing_table_apply_and_load_run_fetch_no_rows_and_only_the_chosen_model(bucket, finished, fetched):
    folder, data, _ = finished
    run = uploaded(folder, f"{bucket.uri}/run")
    show_result(run)
    amber(f"apply {run} {data} --out columns.csv")
    assert "ranking.parquet" in below(fetched, "ranking")
    assert not below(fetched, "dataset", "ranker", "model")

    amber(f"apply {run} {data} --predict --out remote.csv")
    amber(f"apply {folder} {data} --predict --out local.csv")
    assert Path("remote.csv").read_bytes() == Path("local.csv").read_bytes()
    assert amber_lib.load_run(run).predict(data).tolist() == pd.read_csv("local.csv").prediction.tolist()
    serving = {path.name for path in RunFolder(folder).model.serving_files() if path.suffix != ".json"}
    assert below(fetched, "dataset", "ranker", "model") == serving


def test_a_comparison_is_shown_and_loaded_without_its_rows(bucket, compared, fetched):
    run = uploaded(compared, f"{bucket.uri}/run")
    assert show_result(run)
    pd.testing.assert_frame_equal(amber_lib.load_run(run).scores, amber_lib.load_run(compared).scores)
    assert {Path(address).parent.name for address in fetched} == {"report"}


def test_a_cut_off_file_is_noticed_though_it_is_not_fetched(bucket, finished):
    run = uploaded(finished[0], f"{bucket.uri}/run")
    bucket.blob("run/dataset/train.parquet").upload_from_string(b"half")
    printed = amber(f"apply {run} {finished[1]} --out new.csv", status=2).output
    assert f"{run}/dataset/train.parquet is missing or cut off" in printed


def test_a_first_version_its_history_and_its_use_fetch_no_rows(bucket, fetched):
    drifting_table(600).to_parquet("t.parquet")
    amber(f"reselect t.parquet --target y --keep 2 --store {bucket.uri}/store")
    amber(f"apply {bucket.uri}/store t.parquet --predict --out new.csv")
    assert below(fetched, "model")
    assert not below(fetched, "dataset")
    fetched.clear()
    assert "Published version 1" in amber(f"history --store {bucket.uri}/store").output
    assert not fetched
