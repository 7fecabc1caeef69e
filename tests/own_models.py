"""Models as a user would write them, for `module:function`."""

import keras
from sklearn.base import BaseEstimator, ClassifierMixin


class Twice(keras.layers.Layer):
    def call(self, x):
        return 2 * x


def with_own_layer(shape, n_outputs):
    layers = [
        Twice(),
        keras.layers.Dense(16, "relu"),
        keras.layers.Dropout(0.1),
        keras.layers.Dense(n_outputs, "softmax"),
    ]
    return keras.Sequential([keras.Input(shape), *layers])


def one_sigmoid_of_six():
    return keras.Sequential([keras.Input((6,)), keras.layers.Dense(16, "relu"), keras.layers.Dense(1, "sigmoid")])


def nine_in():
    return keras.Sequential([keras.Input((9,)), keras.layers.Dense(2)])


def five_out(shape):
    return keras.Sequential([keras.Input(shape), keras.layers.Dense(5)])


def large(shape, n_outputs):
    layers = [keras.layers.Dense(512, "relu"), keras.layers.Dense(512, "relu"), keras.layers.Dense(n_outputs)]
    return keras.Sequential([keras.Input(shape), *layers])


class SignOfSum(ClassifierMixin, BaseEstimator):
    def fit(self, x, y):
        self.classes_ = [0, 1]
        return self

    def decision_function(self, x):
        return x.sum(1)
