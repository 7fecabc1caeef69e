"""Write synthetic I/Q signals of ten modulations: `python examples/signals.py signals.npz [ROWS_PER_CLASS]`.

They have the shape and the classes of RadioML2016.10b, but come from this much simpler generator.
"""

import sys

import numpy as np
from scipy import signal

LENGTH, PER_SYMBOL, MARGIN = 128, 8, 64
ROLL_OFF = 0.35


def _square(side):
    levels = np.arange(1 - side, side, 2)
    return (levels[:, None] + 1j * levels).ravel()


CONSTELLATIONS = {
    "BPSK": np.array([1, -1]),
    "QPSK": _square(2),
    "8PSK": np.exp(2j * np.pi * np.arange(8) / 8),
    "QAM16": _square(4),
    "QAM64": _square(8),
    "PAM4": np.arange(-3, 4, 2),
}
MODULATIONS = (*CONSTELLATIONS, "CPFSK", "GFSK", "AM-DSB", "WBFM")


def _pulse():
    """A raised cosine: what a root raised cosine becomes after the receiver's matched filter."""
    t = np.arange(-4 * PER_SYMBOL, 4 * PER_SYMBOL + 1) / PER_SYMBOL
    return np.sinc(t) * np.cos(np.pi * ROLL_OFF * t) / (1 - (2 * ROLL_OFF * t) ** 2)


def _filtered(x, taps):
    return signal.fftconvolve(x, taps[None], "same", axes=1)


def _baseband(name, n, rng):
    length = LENGTH + 2 * MARGIN
    symbols = (n, length // PER_SYMBOL)
    if name in CONSTELLATIONS:
        points = CONSTELLATIONS[name] / np.sqrt(np.mean(np.abs(CONSTELLATIONS[name]) ** 2))
        impulses = np.zeros((n, length), complex)
        impulses[:, ::PER_SYMBOL] = rng.choice(points, symbols)
        return _filtered(impulses, _pulse())
    if name.endswith("FSK"):
        frequency = rng.choice([-1.0, 1.0], symbols).repeat(PER_SYMBOL, 1)
        if name == "GFSK":
            bell = signal.windows.gaussian(4 * PER_SYMBOL + 1, 0.38 * PER_SYMBOL)
            frequency = _filtered(frequency, bell / bell.sum())
        index = 0.5 if name == "CPFSK" else 0.32
        return np.exp(1j * np.pi * index * frequency.cumsum(1) / PER_SYMBOL)
    audio = _filtered(rng.normal(size=(n, length)), signal.firwin(63, 0.04))
    audio /= audio.std()
    return (1 + 0.4 * audio) / np.hypot(1, 0.4) + 0j if name == "AM-DSB" else np.exp(0.06j * audio.cumsum(1))


def signals(per_class, snr=18, seed=0):
    """Arrays of shape (rows, 2, 128) and (rows,). Each signal has small errors of timing, phase and frequency."""
    rng = np.random.default_rng(seed)
    clean = np.concatenate([_baseband(name, per_class, rng) for name in MODULATIONS])
    n, time = len(clean), np.arange(LENGTH)
    received = np.take_along_axis(clean, MARGIN + rng.choice([-1, 0, 0, 0, 1], (n, 1)) + time, 1)
    received = received * np.exp(1j * (rng.normal(0, 0.1, (n, 1)) + rng.normal(0, 0.001, (n, 1)) * time))
    noise = rng.normal(0, np.sqrt(10 ** (-snr / 10) / 2), (n, 2, LENGTH))
    x = np.stack([received.real, received.imag], 1) + noise
    return x.astype(np.float32), np.repeat(MODULATIONS, per_class)


if __name__ == "__main__":
    x, modulation = signals(int(sys.argv[2]) if len(sys.argv) > 2 else 2000)
    np.savez(sys.argv[1], x=x, modulation=modulation)
