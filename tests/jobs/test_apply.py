"""`amber apply` on new data."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from tests.support import amber, churn_table, noise_table, simple_table, summary

NEW = churn_table(300, seed=1)


def test_columns_are_matched_by_name_and_predictions_are_the_users_labels(finished):
    NEW.drop(columns=["churn", "visits"]).assign(extra=1).iloc[:, ::-1].to_csv("new.csv", index=False)
    amber("apply --out out.csv --predict", finished[0], "new.csv")
    out, selected = pd.read_csv("out.csv"), summary(finished[0])["selected"]
    pd.testing.assert_frame_equal(out.drop(columns="prediction"), NEW[selected])
    assert (out.prediction == NEW.churn).mean() > 0.88


def test_predictions_on_the_test_rows_give_the_reported_score(finished):
    folder, data, _ = finished
    amber("apply --out out.parquet --predict", folder, data)
    out, table = pd.read_parquet("out.parquet"), churn_table()
    assert (out.prediction == table.churn)[table.split == "test"].mean() == pytest.approx(summary(folder)["test_score"])
    assert out.tenure.tolist() == table.tenure.tolist()
    assert out.joined.tolist() == pd.to_datetime(table.joined).tolist()


def test_another_spelling_and_unseen_levels(finished):
    NEW.to_parquet("new.parquet")
    german = NEW.assign(joined=pd.to_datetime(NEW.joined).dt.strftime("%d.%m.%Y"), plan=NEW.plan.str.upper())
    german.loc[0, "plan"] = "=1+1"
    german.rename(columns=str.title).to_csv("german.csv", sep=";", decimal=",", index=False)
    amber("apply --out a.tsv --predict", finished[0], "new.parquet")
    amber("apply --out b.csv.gz --predict", finished[0], "german.csv")
    a, b = pd.read_csv("a.tsv", sep="\t"), pd.read_csv("b.csv.gz")
    assert a.prediction[1:].tolist() == b.prediction[1:].tolist()
    assert b.plan[0] == "'=1+1"
    assert b.prediction[0] in ("Yes", "No")


def test_refusals_lose_nothing(finished):
    folder = finished[0]
    NEW.drop(columns=["plan", "income"]).to_csv("short.csv")
    NEW.assign(tenure=NEW.plan).to_csv("words.csv")
    Path("cut.csv").write_text(NEW.to_csv()[:-30])
    Path("out.csv").write_text("mine")
    missing = amber("apply --out new.csv", folder, "short.csv", status=2).output
    assert "'plan'" in missing
    assert "'income'" in missing
    assert "should hold numbers" in amber("apply --out new.csv --predict", folder, "words.csv", status=2).output
    assert "cut off" in amber("apply --out out.csv --overwrite", folder, "cut.csv", status=2).output
    assert "--overwrite" in amber("apply --out out.csv", folder, "short.csv", status=2).output
    assert "data itself" in amber("apply --out short.csv --overwrite", folder, "short.csv", status=2).output
    assert "format" in amber("apply --out out.doc", folder, "short.csv", status=2).output
    assert "not a finished" in amber("apply . short.csv --out new.csv", status=2).output
    assert sorted(path.name for path in Path().iterdir()) == ["cut.csv", "out.csv", "short.csv", "words.csv"]
    assert Path("out.csv").read_text() == "mine"


@pytest.mark.long
def test_a_large_file_is_streamed(finished):
    header, _, rows = NEW.to_csv(index=False).partition("\n")
    peaks = []
    for copies in (500, 2500):
        Path("large.csv").write_text(f"{header}\n{rows * copies}")
        tracemalloc.start()
        amber("apply --out out.parquet --predict --overwrite", finished[0], "large.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]
    assert pq.ParquetFile("out.parquet").num_row_groups > 5
    predictions = pd.read_parquet("out.parquet").prediction.to_numpy().reshape(2500, 300)
    assert (predictions == predictions[0]).all()


@pytest.mark.slow
def test_no_header_regression_with_the_target_first_and_then_absent():
    x = noise_table(500, 3)
    x.assign(y=50 + 10 * x.x1)[["y", *x]].add(0.1 * noise_table(500, 1, seed=3).x0, axis=0).to_csv(
        "table.data", header=False, index=False
    )
    amber("run table.data --no-header --target c1 --keep 1 --counts 1 --always-keep c3 --out run")
    x.to_csv("new.data", header=False, index=False)
    amber("apply run new.data --out out.csv --predict")
    out = pd.read_csv("out.csv")
    np.testing.assert_allclose(out.c3, x.x1)
    assert np.abs(out.prediction - 50 - 10 * x.x1).mean() < 1.5


def test_formulas_in_names_stay_text_and_numbers_stay_numbers():
    simple_table().rename(columns={"x0": "=1+1", "x1": "@b"}).to_csv("table.csv", index=False)
    amber("select table.csv --target y --keep 2 --out run")
    amber("apply run table.csv --out out.csv")
    out = pd.read_csv("out.csv")
    assert set(out) == {"'=1+1", "'@b"}
    np.testing.assert_allclose(out["'@b"], simple_table().x1)
