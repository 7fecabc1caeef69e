"""The final model in MLflow's format, with its signature, an input example and its requirements."""

import os
import shutil
import tempfile
import warnings
from importlib import metadata
from pathlib import Path

import mlflow
import pandas as pd
from mlflow.types import ColSpec, ParamSchema, ParamSpec
from mlflow.types.schema import AnyType

from amber_lib import predictor
from amber_lib.artifacts.models import ModelDirectory
from amber_lib.data.new_data.profile import Profile, training_profiles
from amber_lib.data.new_data.reader import Schema
from amber_lib.models.trust import Trust
from amber_lib.tracking.pyfunc import LIKELIER_CLASS

ALWAYS_NEEDED = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic", "pyyaml", "scikit-learn", "scipy")
LABEL_TYPES = {bool: "boolean", int: "long", float: "double", str: "string"}


def save_model(directory: ModelDirectory, out: Path, model: mlflow.models.Model, trust: Trust) -> None:
    """Save the final model of a `model/` directory to `out`."""
    schema = directory.read_schema()
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="mlflow")  # its own use of pandas is nothing that a user can mend
        data, code = Path(scratch, "model"), Path(scratch, "amber_lib")
        data.mkdir()
        for path in directory.serving_files():
            shutil.copy(path, data)
        # With AMBER's own code, the model loads where AMBER is not installed.
        shutil.copytree(Path(predictor.__file__).parent, code, ignore=shutil.ignore_patterns("__pycache__"))
        mlflow.pyfunc.save_model(
            out,
            loader_module=predictor.__name__,
            data_path=str(data),
            code_paths=[str(code)],
            pip_requirements=requirements(directory.model_files(), trust),
            signature=_signature(schema),
            input_example=_input_example(schema),
            mlflow_model=model,
        )


def requirements(model_files: list[Path], trust: Trust) -> list[str]:
    """The installed version of each package that the model needs to load and predict."""
    modules = set(trust.modules)
    if all(file.suffix == ".keras" for file in model_files):
        modules |= {"keras", os.environ.get("KERAS_BACKEND", "tensorflow")}
    for file in model_files:
        if file.name.endswith(".trees.txt"):
            modules.add("lightgbm")
        if file.suffix == ".skops":
            from amber_lib.models.skops_files import modules_named  # it loads scikit-learn's trees

            modules |= {"skops", *modules_named(file)}
    packages = set(ALWAYS_NEEDED)
    for module in {name.partition(".")[0] for name in modules} - {"builtins", "numpy", "scipy", "sklearn"}:
        packages.update(_packages_of(module))
    return [f"{name}=={metadata.version(name)}" for name in sorted(packages)]


def _packages_of(module: str) -> list[str]:
    """The installed packages that provide a module, such as tensorflow-cpu. A user's own file has none."""
    if any(metadata.distributions(name=module)):  # spares a search through the files of every package
        return [module]
    return list(metadata.packages_distributions().get(module, []))


def _signature(schema: Schema) -> mlflow.models.ModelSignature:
    # Any type, since MLflow would refuse whole numbers for `double` and true for `string`. AMBER checks the values.
    inputs = [ColSpec(AnyType(), name) for name in schema.encoding.kinds]
    classes = schema.target.classes
    output = ColSpec(LABEL_TYPES[type(classes[0])] if classes else "double", predictor.PREDICTION)
    params = [ParamSpec("probabilities", "boolean", False), ParamSpec("threshold", "double", LIKELIER_CLASS)]
    params.append(ParamSpec("force", "boolean", False))
    return mlflow.models.ModelSignature(mlflow.types.Schema(inputs), mlflow.types.Schema([output]), ParamSchema(params))


def _input_example(schema: Schema) -> pd.DataFrame:
    """One typical row. It is made up, so that no real record reaches MLflow."""
    return pd.DataFrame([{name: _typical(profile) for name, profile in training_profiles(schema.encoding).items()}])


def _typical(profile: Profile) -> float | str:
    if profile.is_category:
        return max(profile.levels, key=profile.levels.__getitem__, default="other")
    if profile.kind == "date":
        return pd.Timestamp(round(profile.mean), unit="s").strftime("%Y-%m-%d")
    return float(round(profile.mean)) if profile.is_flag else float(f"{profile.mean:.6g}")
