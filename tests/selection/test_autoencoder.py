"""The closed-form autoencoders against ridge regressions fitted one by one."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from amber_lib.selection.engines.autoencoder import HingeAutoencoder, LinearAutoencoder

FEATURE_OF_INPUT = (
    st.lists(st.integers(0, 4), min_size=4, max_size=9)
    .filter(lambda feature_of_input: len(set(feature_of_input)) > 2)
    .map(np.array)
)


def correlated(seed, columns):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(200, columns)) @ rng.normal(size=(columns, columns)) / 2).astype(np.float32)


def rebuilt(x, wanted, from_these):
    model = Ridge(0.5 * len(x), fit_intercept=False).fit(x[:, from_these].astype(float), x[:, wanted])
    return model.predict(x[:, from_these]).reshape(len(x), -1)


@given(st.integers(0, 1000), FEATURE_OF_INPUT)
def test_residual_is_that_of_a_ridge_regression_on_the_other_features(seed, feature_of_input):
    x = correlated(seed, len(feature_of_input))
    residual = LinearAutoencoder(x, feature_of_input, 0.5).residual(x)
    for feature in set(feature_of_input):
        own = feature_of_input == feature
        np.testing.assert_allclose(residual[:, own], x[:, own] - rebuilt(x, own, ~own), atol=1e-3)


@given(st.integers(0, 1000))
def test_removal_replaces_inputs_by_their_rebuilt_values_and_equals_a_refit(seed):
    x, removed = correlated(seed, 7), np.random.default_rng(seed).permutation(7)[:3]
    autoencoder = LinearAutoencoder(x, np.arange(7), 0.5)
    a, b = autoencoder.remove(removed)
    for k in (1, 2, 3):
        rest = np.setdiff1d(np.arange(7), removed[:k])
        replaced = x[:, removed] - x @ a[:, :k] @ b[:k]
        np.testing.assert_allclose(replaced, np.hstack([rebuilt(x, removed[:k], rest), x[:, removed[k:]]]), atol=1e-3)
    np.testing.assert_allclose(autoencoder.precision, LinearAutoencoder(x[:, rest], rest, 0.5).precision, atol=1e-4)


def test_hinges_rebuild_a_square_from_its_root_but_not_the_reverse():
    z, other = np.random.default_rng(0).normal(size=(2, 4000))
    x = np.column_stack([other, z, (z**2 - 1) / 2**0.5]).astype(np.float32)
    autoencoder = HingeAutoencoder(x, np.arange(3), 0.05)
    autoencoder.remove(np.array([0]))
    root, square = autoencoder.residual(x[:, 1:]).var(0)
    assert square < 0.1
    assert root > 0.9
    assert LinearAutoencoder(x, np.arange(3), 0.05).residual(x).var(0).min() > 0.9
