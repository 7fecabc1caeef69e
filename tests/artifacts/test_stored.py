"""What an earlier release stored still opens. Never write these fixtures again: add one for a new format."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from amber_lib.jobs.reselection.store import Store
from tests.support import ROOT, amber, churn_table

STORED = ROOT / "tests" / "stored"
FORMATS = sorted(STORED.glob("format-*"))


@pytest.fixture(params=FORMATS, ids=lambda path: path.name)
def stored(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


@pytest.mark.usefixtures("stored")
@pytest.mark.slow
def test_a_run_folder_predicts_and_scores_as_it_did():
    amber("apply run table.csv --predict --out now.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("predicted.csv"))
    amber("step evaluate --dataset run/dataset --ranking run/ranking --model run/model --out report")
    then = pd.read_parquet("run/report/curve.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("report/curve.parquet")[then.columns], then, rtol=1e-4)
    amber("step eliminate --dataset run/dataset --ranker run/ranker --out ranking")
    assert len(pd.read_parquet("ranking/ranking.parquet")) == 7


@pytest.mark.usefixtures("stored")
@pytest.mark.slow
def test_a_store_serves_and_takes_a_new_version():
    first = Store("store").read()[0]
    amber("apply store table.csv --predict --out now.csv")
    assert list(pd.read_csv("now.csv")) == [*first.selected, "prediction"]
    churn_table(300).drop(columns=["split", first.selected[0]]).to_csv("more.csv", index=False)
    assert "Published version 2" in amber("reselect more.csv --target churn --keep 2 --store store").output
    amber("rollback --store store")
    assert Store("store").read()[0].selected == first.selected


@pytest.mark.usefixtures("stored")
def test_a_store_of_format_1_scores_its_model_refuses_bad_data_and_has_a_history():
    table = churn_table(600, seed=2).drop(columns="split")
    table.assign(churn=table.churn.to_numpy()[::-1]).to_csv("broken.csv", index=False)
    before = Path("store/current.json").read_bytes()
    assert "Version 1 as stored" in amber("reselect broken.csv --target churn --store store", status=3).output
    assert Path("store/current.json").read_bytes() == before
    assert re.search("Published version 1.*Refused", amber("history --store store").output, re.DOTALL)


def test_a_store_of_format_2_keeps_its_history_and_its_rollback():
    shutil.copytree(STORED / "store-2", ".", dirs_exist_ok=True)
    assert amber("history --store store").output == Path("history.txt").read_text("utf-8")
    for version in (1, 2):
        amber(f"apply store table.csv --probabilities --out now-{version}.csv")
        pd.testing.assert_frame_equal(
            pd.read_csv(f"now-{version}.csv"), pd.read_csv(f"predicted-{version}.csv"), atol=1e-5
        )
        assert Store("store").read()[0].rolled_back == ([2] if version == 1 else [])
        amber("rollback --store store --to 2")


def test_a_rollback_in_a_store_of_format_1_is_remembered():
    shutil.copytree(STORED / "format-1/store", "store")
    fields = json.loads(Path("store/current.json").read_text())
    fields["history"].append(fields["history"][0] | {"version": 2})
    Path("store/current.json").write_text(json.dumps(fields))
    assert Store("store").read()[0].rolled_back == [2]
