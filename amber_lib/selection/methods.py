"""Sets up each method: how it trains its ranker, and which engine it eliminates with."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from amber_lib.data.columns.costs import feature_costs
from amber_lib.data.rows import Problem
from amber_lib.models.batches import Batches
from amber_lib.models.keras.building import build_autoencoder
from amber_lib.models.keras.network import Network
from amber_lib.models.keras.ranker import KerasRanker
from amber_lib.models.mlp.autoencoder import train_autoencoder
from amber_lib.models.mlp.dense import Dense
from amber_lib.models.mlp.ranker import DenseRanker, train_dense_ranker
from amber_lib.models.net import Net, Trained
from amber_lib.models.spec import ModelKind, ModelSpec
from amber_lib.models.training import Trainer, validation_scores
from amber_lib.progress import Progress, no_progress
from amber_lib.selection.baselines import baseline
from amber_lib.selection.baselines.inputs import BaselineInput
from amber_lib.selection.count import fixed_count
from amber_lib.selection.engines.bends import MissedBends
from amber_lib.selection.engines.fast import FastEngine
from amber_lib.selection.engines.paper import PaperEngine
from amber_lib.selection.engines.reliability import reliability_factors
from amber_lib.selection.loop import Engine
from amber_lib.settings import Selecting
from amber_lib.settings.engine import ENGINE
from amber_lib.settings.names import BASELINES


class Purpose(Enum):
    """What an elimination is for. The less depends on its exact order, the larger its rounds may be."""

    RANKING = auto()
    CURVE = auto()
    EVIDENCE = auto()


class Method(ABC):
    """One selection method on one split of the rows.

    Args:
        problem: The split, with the sample of the validation rows that measures the curve.
        full_problem: The same with all the validation rows, on which a training stops early.
        settings: What the user asked for.
        spec: The ranker that they name.
        purpose: What its eliminations are for.
    """

    def __init__(
        self, problem: Problem, full_problem: Problem, settings: Selecting, spec: ModelSpec, *, purpose: Purpose
    ) -> None:
        self.problem, self._full_problem = problem, full_problem
        self._settings, self._spec, self._purpose = settings, spec, purpose
        costs = feature_costs(settings, spec.metadata)
        self._costs = costs + ENGINE.costs.least_cost * costs.mean() if costs.any() else None
        self._all_inputs = np.arange(len(problem.feature_of_input))

    def train(self, rng: np.random.Generator, progress: Progress) -> Trained[Any]:
        """Train the ranker on all the features."""
        return self._train_from_spec(self._full_problem, self._all_inputs, rng, progress)

    @contextmanager
    def engine(self, ranker: Trained[Any], rng: np.random.Generator) -> Iterator[Engine]:
        """A new engine for one elimination. Afterwards the ranker has the weights that it came with."""
        with ranker.model.restoring_weights() if isinstance(ranker.model, Network) else nullcontext():
            yield self._new_engine(ranker, rng)

    @abstractmethod
    def _new_engine(self, ranker: Trained[Any], rng: np.random.Generator) -> Engine: ...

    def _train_from_spec(
        self, problem: Problem, inputs: np.ndarray, rng: np.random.Generator, progress: Progress = no_progress
    ) -> Trained[Any]:
        """Train the user's ranker, or else a dense network, with early stopping. A pretrained one is only scored."""
        if self._spec.kind is ModelKind.TRAINED_KERAS:
            net, rows = self._spec.pretrained(), problem.validation.head(ENGINE.keras_ranker.pretrained_rows)
            scores = validation_scores(net.predict(rows.x(inputs)), rows, problem.task)
            return Trained(net, pd.DataFrame([{"step": 0} | scores]))
        trainer = Trainer(problem, inputs, rng, epochs=self._settings.overfit_epochs, progress=progress)
        if self._spec.kind is ModelKind.DEFAULT:
            return trainer.train_dense()
        build = partial(self._spec.build_network, inputs, rng)
        return trainer.train_keras(build(), rebuild=build)


class FastMethod(Method):
    """`amber` with its default ranker. It scales down unreliable and dear inputs, and so leans on the others.

    The ranker that `train` returns has that scaling in its weights, so it takes the dataset's inputs as they are.
    """

    def train(self, rng: np.random.Generator, progress: Progress) -> Trained[Any]:
        # For a baseline, --overfit-epochs is about the network that it perturbs, and not the one of the curve.
        overfit_epochs = self._settings.overfit_epochs if self._settings.method == "amber" else None
        is_short = self._reliability is not None or self._purpose is Purpose.EVIDENCE
        trained = train_dense_ranker(
            self._scaled_problem, self._batches, rng, progress, overfit_epochs=overfit_epochs, is_short=is_short
        )
        return replace(trained, model=self._with_scaled_kernel(trained.model, power=1))

    def _new_engine(self, ranker: Trained[Any], rng: np.random.Generator) -> Engine:
        fixed_scores = self._fixed_scores(rng)
        on_scaled_inputs = self._with_scaled_kernel(ranker.model, power=-1)
        shares = {
            Purpose.RANKING: ENGINE.rounds.dense_shares,
            Purpose.CURVE: ENGINE.rounds.curve_only_shares,
            Purpose.EVIDENCE: ENGINE.rounds.evidence_shares,
        }[self._purpose]
        return FastEngine(
            self._scaled_problem,
            DenseRanker(on_scaled_inputs, self.problem.task, self._batches, rng),
            self._settings.step or shares,
            self._settings.score_rows,
            fixed_scores,
            self._costs,
            MissedBends(self._scaled_problem) if fixed_scores is None else None,
        )

    def _fixed_scores(self, rng: np.random.Generator) -> np.ndarray | None:
        """Scores whose order the engine must follow, or None if it chooses for itself."""
        return None

    @cached_property
    def _reliability(self) -> np.ndarray | None:
        return reliability_factors(self.problem)

    @cached_property
    def _factors(self) -> np.ndarray | None:
        """By input; or None to leave all as they are."""
        if self._costs is None:
            return self._reliability
        cheapness = ((np.quantile(self._costs, 0.25) / self._costs) ** ENGINE.costs.scaling_power)[
            self.problem.feature_of_input
        ]
        return cheapness.astype(np.float32) * (1 if self._reliability is None else self._reliability)

    @cached_property
    def _scaled_problem(self) -> Problem:
        return self.problem if self._factors is None else self.problem.scaled(self._factors)

    @cached_property
    def _batches(self) -> Batches:
        return Batches(self._scaled_problem.train, self._all_inputs, self.problem.task)

    def _with_scaled_kernel(self, net: Dense, power: int) -> Dense:
        """The network with each input's weights multiplied by its factor to this power."""
        if self._factors is None:
            return net
        return Dense([net.kernel * self._factors[:, None] ** power, *net.weights[1:]])


class FastKerasMethod(Method):
    """`amber` with a Keras model as its ranker."""

    def _new_engine(self, ranker: Trained[Network], rng: np.random.Generator) -> Engine:
        problem, settings = self.problem, self._settings
        batches = Batches(problem.train, self._all_inputs, problem.task, ENGINE.training.keras_batch_size)
        tunable = KerasRanker(ranker, self._expected_rounds(), problem.task, batches, rng)
        return FastEngine(
            problem, tunable, settings.step or ENGINE.rounds.keras_shares, settings.score_rows, costs=self._costs
        )

    def _expected_rounds(self) -> int:
        """Removing a share s of n features in each round takes about `log(n) / s` rounds."""
        n_features = self.problem.n_features
        if self._settings.step:
            return math.ceil(n_features / self._settings.step)
        _, late_share = ENGINE.rounds.keras_shares
        return min(n_features, 1 + int(np.log(n_features) / late_share))


class BaselineMethod(FastMethod):
    """A baseline gives the order, and the fast engine follows it with its default ranker to measure the curve."""

    seconds = 0.0  # spent in the baseline itself

    def _fixed_scores(self, rng: np.random.Generator) -> np.ndarray:
        def train_ranker(problem: Problem) -> Net:
            return self._train_from_spec(problem, self._all_inputs, rng).model

        problem, score_features = self.problem, baseline(self._settings.method)
        count = fixed_count(self._settings.keep, problem.n_features)
        data = BaselineInput(problem.task, problem.train, problem.feature_of_input, count, rng, train_ranker)
        start = time.perf_counter()
        scores = score_features(data)
        self.seconds += time.perf_counter() - start
        return np.nan_to_num(scores, nan=-np.inf)


class PaperMethod(Method):
    """`amber-paper`, `amber-relevance` and `amber-retrain`.

    Each training is seeded by the number of its inputs, so a resumed elimination repeats it exactly.
    """

    def _new_engine(self, ranker: Trained[Any], rng: np.random.Generator) -> Engine:
        problem, settings, seed = self.problem, self._settings, int(rng.integers(2**63))
        has_autoencoder = settings.method != "amber-relevance"
        retrains = settings.method == "amber-retrain" and not is_pretrained(ranker)
        return PaperEngine(
            problem,
            ranker.model,
            problem.train.head(settings.score_rows or len(problem.train)),
            train_autoencoder=partial(self._train_autoencoder, seed) if has_autoencoder else None,
            retrain=partial(self._retrain_ranker, seed) if retrains else None,
            step=settings.step or 1,
        )

    def _retrain_ranker(self, seed: int, inputs: np.ndarray) -> Net:
        rng = np.random.default_rng([seed, 0, len(inputs)])
        return self._train_from_spec(self._full_problem, inputs, rng).model

    def _train_autoencoder(self, seed: int, inputs: np.ndarray) -> Net:
        rng = np.random.default_rng([seed, 1, len(inputs)])
        if (kind := self._settings.autoencoder) == "dense":
            return train_autoencoder(self.problem.train, inputs, rng)
        trainer = Trainer(self.problem, inputs, rng, autoencoder=True)
        return trainer.train_keras(build_autoencoder(kind, self._spec.metadata.encoding, inputs, rng)).model


def is_pretrained(ranker: Trained[Any]) -> bool:
    """Whether the ranker arrived trained. This also holds for one that is read back from a run's folder."""
    return isinstance(ranker.model, Network) and ranker.model.is_pretrained


def method_for(settings: Selecting) -> type[Method]:
    """The class that runs the method of these settings."""
    if settings.method in BASELINES:
        return BaselineMethod
    if settings.method != "amber":
        return PaperMethod
    return FastMethod if settings.ranker is None else FastKerasMethod
