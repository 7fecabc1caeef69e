"""A separate stream of random numbers for each job, so that skipping or resuming one job never changes another."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """The jobs of a selection. The numbers are part of each seed and of the names in a checkpoint."""

    FOLDS = 1
    TRAINING = 2
    ELIMINATION = 3
    FOLD_TRAINING = 4
    FOLD_ELIMINATION = 5
    REASONS = 6
    EVIDENCE = 8  # the final model has 7
    HALVES = 9

    def rng(self, seed: int, index: int) -> np.random.Generator:
        """The generator of this job for the user's `seed` and the repeat or fold `index`."""
        return np.random.default_rng([seed, self.value, index])
