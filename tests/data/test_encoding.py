"""The encoders, and the encoding as stored data."""

import json

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import sparse

from amber_lib.data.columns.column import Column
from amber_lib.data.columns.table import ANY_SPELLING, Table, parse_table
from amber_lib.data.encoding import Encoding, Input, fit_encoding
from amber_lib.data.encoding.encoders import ENCODERS, ColumnInputs, Encoder
from tests.support import ROOT

FRAME = pd.DataFrame(
    {
        "size": [1.0, 2, np.nan, 4] * 5,
        "plan": ["a", "b", None, "c"] * 4 + ["a", "b", "c", "rare"],
        "paid": ["yes", "no"] * 10,
    }
)


def fitted(frame):
    table = parse_table(frame, ANY_SPELLING)
    return fit_encoding(table, {name: [name] for name in frame}, np.arange(len(frame)))


def raw_values(encoding, table):
    scale, offset = encoding.to_raw()
    return encoding.source(table)(np.arange(len(table)), np.arange(len(scale))) * scale + offset


def test_each_kind_of_column_gets_its_inputs():
    encoding = fitted(FRAME)
    names = ["size", "size is missing", "plan=a", "plan=b", "plan=c", "plan is missing", "paid=yes"]
    assert [item.name for item in encoding.inputs] == names
    assert encoding.reference_levels == {"paid": "no"}
    new = pd.DataFrame({"paid": ["no", "yes"], "plan": ["unseen", "c"], "size": [np.nan, 3]})
    expected = [[7 / 3, 1, 0, 0, 0, 0, 0], [3, 0, 0, 0, 1, 0, 1]]
    np.testing.assert_allclose(raw_values(encoding, parse_table(new, ANY_SPELLING)), expected, atol=1e-6)


def test_a_stored_encoding_is_written_back_as_it_was():
    stored = json.loads((ROOT / "tests/stored/store-2/store/versions/0002-7d7936ae/dataset/dataset.json").read_text())
    assert json.dumps(Encoding.model_validate(stored["encoding"]).model_dump()) == json.dumps(stored["encoding"])


def test_an_unknown_encoder_is_refused():
    with pytest.raises(ValidationError, match="no encoder 'cube'"):
        Encoding(features={"a": ["a"]}, kinds={"a": "number"}, inputs=[Input(column="a", shows="cube")])


class AboveMedian(Encoder):
    shows = "above median"
    kinds = ("number",)

    @classmethod
    def fit(cls, table, j, rows):
        median = float(np.nanmedian(table.column(j)[rows]))
        return ColumnInputs([Input(column=table.columns[j].name, shows=cls.shows, median=median)])

    def encode(self, values, which):
        return values > np.array([item.median for item in self.inputs])[which]


def test_a_new_encoding_is_one_class(monkeypatch):
    monkeypatch.setitem(ENCODERS, AboveMedian.shows, AboveMedian)
    encoding = Encoding.model_validate_json(fitted(FRAME).model_dump_json()).subset(["size"])
    assert [item.name for item in encoding.inputs] == ["size", "size (above median)", "size is missing"]
    assert raw_values(encoding, parse_table(FRAME[:4], ANY_SPELLING))[:, 1].round().tolist() == [0, 0, 0, 1]


def test_new_sparse_data_is_not_flagged_as_missing():
    table = Table([Column("size")], sparse.csr_array([[3.0], [0.0]]))
    np.testing.assert_allclose(raw_values(fitted(FRAME[["size"]]), table), [[3, 0], [0, 0]], atol=1e-6)
