"""From a table's columns to standardised, bounded model inputs, with statistics from the training rows.

    column --(encoders.py)--> raw inputs --(standardising.py)--> model inputs

`fitting.fit_encoding` makes an `Encoding`, which is plain data, and `Encoding.source` applies it to any table.
"""

from amber_lib.data.encoding.base import FittingRows, Input
from amber_lib.data.encoding.fitting import fit_encoding
from amber_lib.data.encoding.record import BOUND, NO_BOUND, Encoding

__all__ = ["BOUND", "NO_BOUND", "Encoding", "FittingRows", "Input", "fit_encoding"]
