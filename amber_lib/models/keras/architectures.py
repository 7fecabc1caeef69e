"""The paper's models.

Each function takes the shape of one row and the number of outputs, and returns an untrained model that gives logits or
the target. `shrink` divides the filters, for a CPU.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial

from amber_lib.models.backend import keras, layers

Shape = tuple[int, ...]
Builder = Callable[[Shape, int], keras.Model]


class Layout(Enum):
    """What an architecture takes: the allowed numbers of axes, their meaning, and an example of --input-shape."""

    FLAT = (1,), "(inputs,)", ""
    IMAGE = (2, 3), "(height, width) or (height, width, channels)", "28,28"
    SIGNAL = (1, 2), "(channels, time) or (time,)", "2,128"

    def __init__(self, n_axes: tuple[int, ...], shapes: str, example: str) -> None:
        self.n_axes, self.shapes, self.example = n_axes, shapes, example


@dataclass(frozen=True)
class Architecture:
    """A built-in model: the function that builds it, and the layout of its input."""

    build: Builder
    layout: Layout


def mlp(shape: Shape, n_outputs: int, *, widths: tuple[int, ...], dropout: float) -> keras.Model:
    """A dense ReLU network with hidden layers of these `widths`, each followed by dropout."""
    hidden = [layer for width in widths for layer in (layers.Dense(width, "relu"), layers.Dropout(dropout))]
    return keras.Sequential([keras.Input(shape), *hidden, layers.Dense(n_outputs)])


def cnn(shape: Shape, n_outputs: int, *, shrink: int = 1) -> keras.Model:
    """Two convolutions and a dense layer, for (height, width) with or without channels last."""
    padding = "valid" if min(shape[:2]) >= 12 else "same"  # a small image cannot spare its edges
    pool = tuple(min(2, size) for size in shape[:2])
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.Reshape((*shape[:2], -1)),
            layers.Conv2D(32 // shrink, 3, padding=padding, activation="relu"),
            layers.Conv2D(64 // shrink, 3, padding=padding, activation="relu"),
            layers.MaxPooling2D(pool),
            layers.Dropout(0.25),
            layers.Flatten(),
            layers.Dense(128, "relu"),
            layers.Dropout(0.5),
            layers.Dense(n_outputs),
        ]
    )


def cldnn(shape: Shape, n_outputs: int, *, shrink: int = 1) -> keras.Model:
    """Four convolutions, an LSTM and a dense layer, for (channels, time)."""
    channels, wide, narrow = shape[0], 256 // shrink, 80 // min(shrink, 4)
    dropout = 0.6 / shrink  # a layer of few filters cannot spare most of them
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.Reshape((*shape, 1)),
            layers.Conv2D(wide, (1, 3), padding="same", activation="relu"),
            layers.ZeroPadding2D((0, 1)),
            layers.Conv2D(wide, (channels, 3), activation="relu"),
            layers.Reshape((shape[1], wide)),
            layers.Conv1D(narrow, 3, padding="same", activation="relu"),
            layers.Conv1D(narrow, 3, padding="same", activation="relu"),
            layers.Dropout(dropout),
            layers.LSTM(50),
            layers.Dense(256 // min(shrink, 4), "relu"),
            layers.Dense(n_outputs),
        ]
    )


def resnet(shape: Shape, n_outputs: int, *, shrink: int = 1) -> keras.Model:
    """Residual stacks and two dense layers, for (channels, time). Stacks halve the length, to 8 steps or fewer."""
    signal, filters = keras.Input(shape), 32 // shrink
    x = layers.Permute((2, 1))(signal)
    n_stacks = max(1, (shape[1] - 1).bit_length() - 3)
    for _ in range(n_stacks):
        x = layers.Conv1D(filters, 1)(x)
        for _ in range(2):
            inner = layers.Conv1D(filters, 5, padding="same", activation="relu")(x)
            x = layers.Add()([x, layers.Conv1D(filters, 5, padding="same")(inner)])
        x = layers.MaxPooling1D(2, padding="same")(x)
    x = layers.Flatten()(x)
    for _ in range(2):
        x = layers.AlphaDropout(0.1)(layers.Dense(128, "selu", kernel_initializer="lecun_normal")(x))
    return keras.Model(signal, layers.Dense(n_outputs)(x))


def conv_autoencoder(shape: Shape, n_outputs: int) -> keras.Model:
    """One strided convolution and a linear decoder, for an image or for (channels, time)."""
    hidden = layers.Conv2D(4, 3, strides=2, padding="same", activation="relu")
    rest = [layers.Reshape((*shape[:2], -1)), hidden, layers.Flatten(), layers.Dense(n_outputs)]
    return keras.Sequential([keras.Input(shape), *rest])


def lstm_autoencoder(shape: Shape, n_outputs: int) -> keras.Model:
    """One LSTM and a linear decoder, for (channels, time)."""
    hidden = layers.LSTM(min(64, max(1, n_outputs - 1)))
    return keras.Sequential([keras.Input(shape), layers.Permute((2, 1)), hidden, layers.Dense(n_outputs)])


ARCHITECTURES = {
    "mlp-512-512": Architecture(partial(mlp, widths=(512, 512), dropout=0.2), Layout.FLAT),
    "mlp-512": Architecture(partial(mlp, widths=(512,), dropout=0.5), Layout.FLAT),
    "mlp-16-8-6": Architecture(partial(mlp, widths=(16, 8, 6), dropout=0.0), Layout.FLAT),
    "cnn": Architecture(cnn, Layout.IMAGE),
    "cldnn": Architecture(cldnn, Layout.SIGNAL),
    "resnet": Architecture(resnet, Layout.SIGNAL),
    "cnn-small": Architecture(partial(cnn, shrink=4), Layout.IMAGE),
    "cldnn-small": Architecture(partial(cldnn, shrink=16), Layout.SIGNAL),
    "resnet-small": Architecture(partial(resnet, shrink=2), Layout.SIGNAL),
}
AUTOENCODERS: dict[str, Builder] = {"conv": conv_autoencoder, "lstm": lstm_autoencoder}
