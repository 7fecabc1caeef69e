"""Text files, against what pandas writes."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from amber_lib.data.columns.table import Table
from amber_lib.data.writers import Batch, write_batches

CELLS = st.none() | st.text(st.sampled_from('ab é,\t"\n\r'), max_size=4)


@given(
    rows=st.lists(st.tuples(CELLS, st.floats(), st.integers(-9, 9)), min_size=2, max_size=6), width=st.integers(1, 5)
)
def test_a_text_file_is_the_one_that_pandas_writes(tmp_path_factory, rows, width):
    frame = pd.DataFrame(rows, columns=['a,"b"', "number", "whole"]).astype({'a,"b"': "str"})
    frame = frame.assign(flag=frame.whole > 0, day=pd.to_datetime(frame.whole, unit="D")).iloc[:, :width]
    batches = [Batch(part, Table([], np.empty((0, 0))), []) for part in (frame[:1], frame[1:].reset_index(drop=True))]
    for name, separator in (("out.csv", ","), ("out.tsv", "\t")):
        path = tmp_path_factory.mktemp("written") / name
        assert write_batches(batches, path) == len(frame)
        assert path.read_bytes().decode() == frame.to_csv(sep=separator, index=False)
