"""From files to prepared rows, and the checks of a finished dataset."""

import pytest

from amber_lib import AmberError
from amber_lib.data.loading import SPLIT_KEY_NOTE, load_dataset
from amber_lib.data.prepare import check_settings
from amber_lib.settings import Plan, Selecting, Settings, SplitKey
from tests.support import churn_table, noise_table


def loaded(frame, target, **settings):
    frame.to_parquet("t.parquet")
    return load_dataset("t.parquet", Settings.parse({"data": "a display name", "target": target, **settings}))


def test_a_plain_table():
    frame = churn_table(200)
    result = loaded(frame, "churn", split_column="split")
    assert result.columns == list(frame.columns)
    assert set(result.dataset.metadata.excluded) == {"customer", "split"}
    assert result.test.index.tolist() == list(range(0, 200, 5))
    assert (result.on_disk, result.served_cells) == (False, None)


def test_a_reselection_gets_the_served_cells_and_a_note_on_a_new_split_key():
    frame = churn_table(200).drop(columns="split")
    key = SplitKey(seed=0, columns=["gone"], by_content=False)
    plan = Plan(store="s", revision="", key="", split_key=key, served_columns=["PLAN", "gone"])
    result = loaded(frame, "churn", plan=plan)
    assert result.served_cells.to_dict("list") == {"plan": frame.plan[result.test.index].tolist()}
    assert result.dataset.metadata.split_key.columns == ["customer"]
    assert result.dataset.metadata.notes == [SPLIT_KEY_NOTE]


def test_a_finished_dataset_refuses_settings_that_do_not_suit_it(monkeypatch):
    metadata = loaded(noise_table(), "x0", always_keep=["x1", "x2"]).dataset.metadata
    check_settings(Selecting(keep=2, method="cmim"), metadata)
    monkeypatch.setattr("amber_lib.data.prepare.CMIM_INPUTS", 4)
    for settings, message in [
        (Selecting(keep=1), "2 are always kept"),
        (Selecting(method="lda"), "needs classes"),
        (Selecting(method="cmim"), "up to 4 inputs"),
    ]:
        with pytest.raises(AmberError, match=message):
            check_settings(settings, metadata)
