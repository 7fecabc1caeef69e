"""The engine on JAX, and a ranker shared among devices. Each needs a process of its own."""

import os
import subprocess
import sys

import pandas as pd
import pytest

from tests.support import ROOT, simple_table, summary

# As on a host that has no TensorFlow.
ON_JAX = "import sys; sys.modules['tensorflow'] = None"
WITHOUT_THE_SLOWEST = "not (non_linear_copies or friedman or too_wide or thousand or repeats or one_percent)"
TWO_DEVICES = {
    "tensorflow": "import tensorflow as tf; cpu = tf.config.list_physical_devices('CPU')[0]; "
    "tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)",
    "jax": f"{ON_JAX}; import jax; jax.config.update('jax_num_cpu_devices', 2)",
}


def python(code, backend, folder=None):
    environment = os.environ | {"KERAS_BACKEND": backend, "PYTHONPATH": str(ROOT)}
    done = subprocess.run([sys.executable, "-c", code], env=environment, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.mark.long
def test_the_engines_tests_pass_on_jax():
    tests = [
        "tests/selection/test_engine.py",
        "tests/models/test_own_models.py::test_a_keras_model_acts_as_the_dense_network_with_its_weights",
    ]
    assert " passed" in python(
        f"{ON_JAX}; import pytest; sys.exit(pytest.main(['-qx', '-k', {WITHOUT_THE_SLOWEST!r}, *{tests}]))", "jax", ROOT
    )


@pytest.mark.parametrize("backend", list(TWO_DEVICES))
@pytest.mark.slow
def test_two_devices_share_the_training_of_a_large_ranker(backend):
    simple_table(1000).to_parquet("t.parquet")
    words = "select t.parquet --target y --keep 2 --ranker tests.own_models:large --overfit-epochs 2 --out run"
    python(f"{TWO_DEVICES[backend]}; from amber_lib.cli import main; main({words.split()})", backend)
    history = pd.read_parquet("run/ranker/history.parquet")
    assert history.devices.tolist() == [2, 2]
    assert history.val_accuracy.max() > 0.9
    assert set(summary("run")["selected"]) == {"x0", "x1"}
