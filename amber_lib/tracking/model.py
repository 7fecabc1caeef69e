"""The final model in MLflow's format."""

import os
import shutil
import tempfile
from importlib import metadata
from pathlib import Path

import mlflow

from amber_lib import predictor

MODEL_NEEDS = ("keras", "mlflow", "numpy", "pandas", "pyarrow", "pydantic", "pyyaml", "scikit-learn", "scipy")


def save_model(directory: Path, out: Path, model: mlflow.models.Model) -> None:
    """Save the final model of a `model/` directory to `out`."""
    with tempfile.TemporaryDirectory() as scratch:
        data, code = Path(scratch, "model"), Path(scratch, "amber_lib")
        data.mkdir()
        for path in (*directory.glob(f"{predictor.MODEL}.*"), directory / predictor.SCHEMA):
            shutil.copy(path, data)
        needs = [*MODEL_NEEDS, os.environ.get("KERAS_BACKEND", "tensorflow"), *["skops"] * any(data.glob("*.skops"))]
        # With AMBER's own code, the model loads where AMBER is not installed.
        shutil.copytree(Path(predictor.__file__).parent, code, ignore=shutil.ignore_patterns("__pycache__"))
        mlflow.pyfunc.save_model(
            out,
            loader_module=predictor.__name__,
            data_path=str(data),
            code_paths=[str(code)],
            pip_requirements=[f"{name}=={metadata.version(name)}" for name in needs],
            mlflow_model=model,
        )
