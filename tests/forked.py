"""The command in a process that has its imports behind it."""

import os
import sys

import amber_lib.tracking.tracker  # isort: skip
import mlflow.store.tracking.sqlalchemy_store  # noqa: F401

import amber_lib.jobs.run
import amber_lib.models.final
import amber_lib.models.stored
import amber_lib.report.page
import amber_lib.selection.runner  # noqa: F401
from amber_lib.artifacts import checkpoint
from amber_lib.cli import main


def amber(folder, words):
    os.chdir(folder)
    sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    checkpoint.LEAST_SECONDS = checkpoint.WORK_PER_SAVE = 0
    main(words)
