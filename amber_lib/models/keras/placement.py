"""Folds a flat row of inputs into the tensor that a model takes."""

from dataclasses import dataclass

import numpy as np

from amber_lib.data.encoding import Encoding
from amber_lib.models.backend import keras, ops
from amber_lib.models.keras.architectures import Shape


@dataclass(frozen=True)
class Placement:
    """Where each cell of a model's input tensor comes from.

    Attributes:
        positions: Has the tensor's shape, and holds positions in the flat row. The position `width`, one past the
            end, stands for a removed input: that cell is zero, which is the training mean.
        width: The length of the flat row.
    """

    positions: np.ndarray
    width: int

    @classmethod
    def of(cls, encoding: Encoding, inputs: np.ndarray, *, full_size: bool) -> Placement:
        """For a row of only these `inputs`. Unless `full_size`, the tensor loses the slices that have no input left.

        A flat table's slices are its inputs. A tensor has slices only along its group axis, if it has one.
        """
        width = len(inputs)
        positions = np.full(len(encoding.inputs), width)
        positions[inputs] = np.arange(width)
        slice_axis: int | None = 0
        if encoding.shape:
            positions, slice_axis = positions.reshape(encoding.shape), encoding.group_axis
        if not full_size and slice_axis is not None:
            other_axes = tuple(axis for axis in range(positions.ndim) if axis != slice_axis)
            positions = positions.compress((positions < width).any(other_axes), slice_axis)
        return cls(positions, width)

    @property
    def shape(self) -> Shape:
        """The shape of the tensor, without the axis of the rows."""
        return self.positions.shape

    def as_signal(self, full_shape: Shape) -> Placement:
        """The same cells as (channels, time), where time is the longest axis of `full_shape`."""
        positions = np.moveaxis(self.positions, int(np.argmax(full_shape)), -1)
        return Placement(positions.reshape(-1, positions.shape[-1]), self.width)

    def fold(self, x: keras.KerasTensor) -> keras.KerasTensor:
        """From symbolic rows (rows, width) to tensors (rows, *shape)."""
        if not np.array_equal(self.positions.ravel(), np.arange(self.width)):
            with_zero = ops.pad(x, ((0, 0), (0, 1)))
            x = ops.take(with_zero, self.positions.ravel().astype(np.int32), axis=1)
        return keras.layers.Reshape(self.shape)(x)
