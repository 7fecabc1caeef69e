"""The methods by name. Each trains a ranker on one problem, and makes an engine from a trained one."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from amber_lib.data.rows import Problem
from amber_lib.models import network
from amber_lib.models.batches import Batches
from amber_lib.models.dense import Dense
from amber_lib.models.net import Net, Trained
from amber_lib.models.network import Network
from amber_lib.models.ranker import DenseRanker, KerasRanker, train_ranker
from amber_lib.models.spec import ModelKind, ModelSpec, build_autoencoder
from amber_lib.models.training import Trainer, validate
from amber_lib.progress import Progress, no_progress
from amber_lib.selection.baselines import baseline
from amber_lib.selection.baselines.study import BaselineInput
from amber_lib.selection.count import fixed_count
from amber_lib.selection.engines.fast import FastEngine, Shares
from amber_lib.selection.engines.paper import PaperEngine
from amber_lib.selection.engines.reliability import credence
from amber_lib.selection.loop import Engine
from amber_lib.settings import Selecting
from amber_lib.settings.names import BASELINES

DENSE_SHARES, MEASURING_SHARES, KERAS_SHARES = Shares(0.2, 0.07), Shares(0.33, 0.2), Shares(0.1, 0.1)


class Method(ABC):
    """Trains the ranker that the settings name, or else a dense network that stops early."""

    def __init__(
        self,
        problem: Problem,
        whole: Problem,
        settings: Selecting,
        spec: ModelSpec,
        *,
        curve_only: bool,
    ) -> None:
        """`problem` has the validation rows that measure the curve, and `whole` all that may stop a training.

        One that `curve_only` may take larger strides, since nothing is chosen by its result.
        """
        self._whole, self._curve_only = whole, curve_only
        self.problem, self._settings, self._metadata = problem, settings, spec.metadata
        self._spec = spec
        self._inputs = np.arange(len(problem.feature_of_input))

    def train(self, rng: np.random.Generator, progress: Progress) -> Trained[Any]:
        return self._trained(self._whole, self._inputs, rng, progress)

    @contextmanager
    def engine(self, ranker: Trained[Any], rng: np.random.Generator) -> Iterator[Engine]:
        """The ranker is as it was afterwards."""
        with ranker.model.borrowed() if isinstance(ranker.model, Network) else nullcontext():
            yield self._engine(ranker, rng)

    @abstractmethod
    def _engine(self, ranker: Trained[Any], rng: np.random.Generator) -> Engine: ...

    def _trained(
        self, problem: Problem, inputs: np.ndarray, rng: np.random.Generator, progress: Progress = no_progress
    ) -> Trained[Any]:
        spec = self._spec
        if spec.kind is ModelKind.TRAINED_KERAS:
            net = spec.pretrained()
            rows = problem.validation.head(2000)
            return Trained(net, pd.DataFrame([{"step": 0} | validate(net.predict(rows.x(inputs)), rows, problem.task)]))
        trainer = Trainer(problem, inputs, rng, epochs=self._settings.overfit_epochs, progress=progress)
        if spec.kind is ModelKind.DEFAULT:
            return trainer.dense()
        return trainer.keras(spec.build_network(inputs, rng), lambda: spec.build_network(inputs, rng))


class Fast(Method):
    @cached_property
    def _credence(self) -> np.ndarray | None:
        return credence(self.problem)

    @cached_property
    def _believed(self) -> Problem:
        return self.problem if self._credence is None else self.problem.scaled(self._credence)

    @cached_property
    def _batches(self) -> Batches:
        return Batches(self._believed.train, self._inputs, self.problem.task)

    def train(self, rng: np.random.Generator, progress: Progress) -> Trained[Any]:
        epochs = self._settings.overfit_epochs if self._settings.method == "amber" else None
        trained = train_ranker(self._believed, self._batches, rng, progress, epochs, short=self._credence is not None)
        return replace(trained, model=self._rescaled(trained.model, 1))

    def _engine(self, ranker: Trained[Any], rng: np.random.Generator) -> Engine:
        given, settings = self._given(rng), self._settings
        tuned = DenseRanker(self._rescaled(ranker.model, -1), self.problem.task, self._batches, rng)
        shares = MEASURING_SHARES if self._curve_only else DENSE_SHARES
        return FastEngine(self._believed, tuned, settings.step or shares, settings.score_rows, given)

    def _rescaled(self, net: Dense, power: int) -> Dense:
        """A saved ranker takes the dataset's inputs as they are."""
        return (
            net if self._credence is None else Dense([net.kernel * self._credence[:, None] ** power, *net.weights[1:]])
        )

    def _given(self, rng: np.random.Generator) -> np.ndarray | None:
        return None


class FastWithKeras(Method):
    def _engine(self, ranker: Trained[Network], rng: np.random.Generator) -> Engine:
        problem, settings, n = self.problem, self._settings, self.problem.n_features
        batches = Batches(problem.train, self._inputs, problem.task, network.BATCH)
        rounds = -(-n // settings.step) if settings.step else min(n, 1 + int(np.log(n) / KERAS_SHARES.late))
        tuned = KerasRanker(ranker, rounds, problem.task, batches, rng)
        return FastEngine(problem, tuned, settings.step or KERAS_SHARES, settings.score_rows)


class BaselineMethod(Fast):
    """A baseline gives the order, and the fast engine follows it with its own small ranker to measure the curve."""

    seconds = 0.0  # of the baseline alone

    def _given(self, rng: np.random.Generator) -> np.ndarray:
        problem, keep, scorer = self.problem, self._settings.keep, baseline(self._settings.method)
        count = fixed_count(keep, problem.n_features)

        def train(inner: Problem) -> Net:
            net: Net = self._trained(inner, self._inputs, rng).model
            return net

        start = time.perf_counter()
        scores = scorer(BaselineInput(problem.task, problem.train, problem.feature_of_input, count, rng, train))
        self.seconds += time.perf_counter() - start
        return np.nan_to_num(scores, nan=-np.inf)


class Paper(Method):
    def _engine(self, ranker: Trained[Any], rng: np.random.Generator) -> Engine:
        problem, settings, seed = self.problem, self._settings, int(rng.integers(2**63))

        def retrain(inputs: np.ndarray) -> Net:
            net: Net = self._trained(self._whole, inputs, np.random.default_rng([seed, 0, len(inputs)])).model
            return net

        def autoencoder(inputs: np.ndarray) -> Net:
            rng = np.random.default_rng([seed, 1, len(inputs)])
            trainer, kind = Trainer(problem, inputs, rng, autoencoder=True), settings.autoencoder
            if kind == "dense":
                return trainer.dense().model
            return trainer.keras(build_autoencoder(kind, self._metadata, inputs, rng)).model

        return PaperEngine(
            problem,
            ranker.model,
            problem.train.head(settings.score_rows or len(problem.train)),
            train_autoencoder=None if settings.method == "amber-relevance" else autoencoder,
            retrain=retrain if settings.method == "amber-retrain" and not is_pretrained(ranker) else None,
            step=settings.step or 1,
        )


def is_pretrained(ranker: Trained[Any]) -> bool:
    return isinstance(ranker.model, Network) and ranker.model.given


def method_for(settings: Selecting) -> type[Method]:
    if settings.method == "amber":
        return Fast if settings.ranker is None else FastWithKeras
    return BaselineMethod if settings.method in BASELINES else Paper
