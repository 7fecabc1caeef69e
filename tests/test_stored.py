"""What an earlier release stored still opens. Never write these fixtures again: add one for a new format."""

import shutil

import pandas as pd
import pytest

from amber_lib.reselection.store import Store
from tests.support import ROOT, amber, churn_table

FORMATS = sorted((ROOT / "tests" / "stored").iterdir())


@pytest.fixture(params=FORMATS, ids=lambda path: path.name)
def stored(request):
    shutil.copytree(request.param, ".", dirs_exist_ok=True)


@pytest.mark.usefixtures("stored")
def test_a_run_folder_predicts_and_scores_as_it_did():
    amber("apply run table.csv --predict --out now.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("predicted.csv"))
    amber("step evaluate --dataset run/dataset --ranking run/ranking --model run/model --out report")
    pd.testing.assert_frame_equal(
        pd.read_parquet("report/curve.parquet"), pd.read_parquet("run/report/curve.parquet"), rtol=1e-4
    )
    amber("step eliminate --dataset run/dataset --ranker run/ranker --out ranking")
    assert len(pd.read_parquet("ranking/ranking.parquet")) == 7


@pytest.mark.usefixtures("stored")
def test_a_store_serves_and_takes_a_new_version():
    first = Store("store").read()[0]
    amber("apply store table.csv --predict --out now.csv")
    assert list(pd.read_csv("now.csv")) == [*first.selected, "prediction"]
    churn_table(300).drop(columns=["split", first.selected[0]]).to_csv("more.csv", index=False)
    assert "Published version 2" in amber("reselect more.csv --target churn --keep 2 --store store").output
    amber("rollback --store store")
    assert Store("store").read()[0].selected == first.selected
