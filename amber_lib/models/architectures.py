"""The paper's models. Each takes an input shape and a number of outputs, and gives logits or the target."""

from collections.abc import Callable
from functools import partial

from amber_lib.models.backend import keras, layers

Shape = tuple[int, ...]
Architecture = Callable[[Shape, int], keras.Model]


def mlp(shape: Shape, n_outputs: int, *, widths: tuple[int, ...], dropout: float) -> keras.Model:
    hidden = [layer for width in widths for layer in (layers.Dense(width, "relu"), layers.Dropout(dropout))]
    return keras.Sequential([keras.Input(shape), *hidden, layers.Dense(n_outputs)])


def cnn(shape: Shape, n_outputs: int, *, shrink: int = 1) -> keras.Model:
    """For (height, width), with or without channels last. An axis too short to lose its edges is padded."""
    padding, pool = "valid" if min(shape[:2]) >= 12 else "same", tuple(min(2, size) for size in shape[:2])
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
    """For (channels, time). Dropout falls with the width, since few filters cannot spare most of themselves."""
    channels, wide, narrow, dropout = shape[0], 256 // shrink, 80 // min(shrink, 4), 0.6 / shrink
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
    """For (channels, time). Each stack halves the length, until at most 8 steps are left."""
    signal, filters = keras.Input(shape), 32 // shrink
    x = layers.Permute((2, 1))(signal)
    for _ in range(max(1, (shape[1] - 1).bit_length() - 3)):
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
    """For an image, or for (channels, time), whose short first axis the kernel then covers."""
    hidden = layers.Conv2D(4, 3, strides=2, padding="same", activation="relu")
    rest = [layers.Reshape((*shape[:2], -1)), hidden, layers.Flatten(), layers.Dense(n_outputs)]
    return keras.Sequential([keras.Input(shape), *rest])


def lstm_autoencoder(shape: Shape, n_outputs: int) -> keras.Model:
    """For (channels, time)."""
    hidden = layers.LSTM(min(64, max(1, n_outputs - 1)))
    return keras.Sequential([keras.Input(shape), layers.Permute((2, 1)), hidden, layers.Dense(n_outputs)])


ARCHITECTURES: dict[str, Architecture] = {
    "mlp-512-512": partial(mlp, widths=(512, 512), dropout=0.2),
    "mlp-512": partial(mlp, widths=(512,), dropout=0.5),
    "mlp-16-8-6": partial(mlp, widths=(16, 8, 6), dropout=0.0),
    "cnn": cnn,
    "cldnn": cldnn,
    "resnet": resnet,
    "cnn-small": partial(cnn, shrink=4),
    "cldnn-small": partial(cldnn, shrink=16),
    "resnet-small": partial(resnet, shrink=2),
}
AUTOENCODERS: dict[str, Architecture] = {"conv": conv_autoencoder, "lstm": lstm_autoencoder}
