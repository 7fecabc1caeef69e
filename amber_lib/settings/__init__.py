"""One validated description of a run. The command's options and the YAML keys are made from these fields."""

import codecs
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from amber_lib.errors import AmberError, did_you_mean, without_secrets
from amber_lib.settings.names import METHODS, MODELS, WITH_RANKER
from amber_lib.settings.values import (
    MODEL_SETTINGS,
    as_counts,
    as_keep,
    as_list,
    as_mapping,
    as_method,
    as_methods,
    as_model,
    as_numbers,
    as_texts,
    is_keras_model,
    module_of,
)

Names = Annotated[list[str], BeforeValidator(as_list)]


def option(default: Any, metavar: str, description: str, **limits: Any) -> Any:
    """A field that is also an option of the command."""
    return Field(default, title=metavar, description=description, **limits)


class Validated(BaseModel):
    """Settings that cannot be changed, and whose mistakes are told in the user's own terms."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], spelled: Mapping[str, str] | None = None) -> Self:
        """Validate `values`. `spelled` gives the names under which the user knows the fields."""
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            error = invalid.errors()[0]
        if not error["loc"]:
            raise AmberError(error["msg"].removeprefix("Value error, "))
        field = str(error["loc"][0])
        name = (spelled or {}).get(field, field)
        if error["type"] == "missing":
            raise AmberError(f"{name} is required.")
        if error["type"] == "extra_forbidden":
            raise AmberError(f"There is no setting {field!r}. {did_you_mean(field, cls.model_fields)}")
        if field == "costs" and len(error["loc"]) > 1:
            name = f"{error['loc'][1]!r} in {name}"
        reason = error["msg"].removeprefix("Value error, ").rstrip(".")
        raise AmberError(without_secrets(f"Bad value {error['input']!r} for {name}: {reason[0].lower()}{reason[1:]}."))


class Spelling(Validated):
    """How cells are written, for tables that do not show it."""

    decimal: Literal["point", "comma"] | None = option(
        None, "point|comma", "The decimal mark, where the table leaves it open (1,234)."
    )
    date_order: Literal["dmy", "mdy"] | None = option(
        None, "dmy|mdy", "Day or month first, where the table leaves it open (01/02/2024)."
    )
    missing: Annotated[list[str], BeforeValidator(as_texts)] = option(
        [], "VALUE", "A value that means missing in every column, such as -999. Repeatable."
    )


class Reading(Spelling):
    """How to read a file."""

    no_header: bool = option(False, "", "The file has no header row; the columns are then c1, c2, ...")
    sheet: str | None = option(None, "NAME", "The sheet to read, if a workbook has several.")
    encoding: str | None = option(None, "NAME", "The text encoding, such as cp1250.  [default: detected]")
    snr: Annotated[list[int] | None, BeforeValidator(as_numbers)] = option(
        None, "DB,DB", "Of RadioML's signals, read only those with these signal-to-noise ratios."
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError as error:
            raise ValueError("give an encoding such as utf-8 or cp1250") from error


class Selecting(Spelling):
    """What to select, and how: all that the selector and the command share."""

    keep: Annotated[int | float | Literal["auto"], BeforeValidator(as_keep)] = option(
        "auto", "N|N%|auto", "How many features to keep; auto is the fewest that predict as well as the best count."
    )
    tolerance: float | None = option(
        None,
        "X",
        "With --keep auto, accept validation scores this far below the best count's, such as 0.01.",
        ge=0,
        lt=1,
    )
    costs: Annotated[dict[str, NonNegativeFloat], BeforeValidator(as_mapping)] = option(
        {}, "FILE", "YAML that maps a feature or a group to its price; the rest cost nothing."
    )
    budget: float | None = option(None, "X", "Keep the best set whose --costs add up to at most this.", ge=0)
    task: Literal["classification", "regression"] | None = option(
        None, "classification|regression", "What the target is.  [default: inferred]"
    )
    ignore: Names = option([], "COL", "Leave this column out. Repeatable.")
    always_keep: Names = option([], "COL", "Keep this column or group; it counts towards --keep. Repeatable.")
    categorical: Names = option([], "COL", "Read this column as a category, whatever it holds. Repeatable.")
    independent_rows: bool = option(False, "", "Do not take a repeated identifier for the group column.")
    feature_groups: Annotated[dict[str, Names], BeforeValidator(as_mapping)] = option(
        {}, "FILE", "YAML that maps a group's name to columns which stay or leave together."
    )
    method: Annotated[str, BeforeValidator(as_method)] = option("amber", "NAME", f"One of {', '.join(METHODS)}.")
    repeats: int = option(1, "N", "Rank with N seeds. A run merges them; a comparison keeps them apart.", ge=1, le=100)
    seed: int = option(0, "N", "Seed of the splits and the training.", ge=0, lt=2**32)
    step: int | None = option(
        None, "N", "Features removed in a round.  [default: 7 to 25% for amber, 1 for the paper's methods]", ge=1
    )
    score_rows: int | None = option(
        None, "N", "Rows that score features in a round.  [default: 2048 for amber, all for the paper's methods]", ge=1
    )

    ranker: Annotated[Any, BeforeValidator(as_model)] = option(
        None,
        "MODEL",
        f"A .keras file, module:function, or one of {', '.join(MODELS)}.  [default: a small dense network]",
    )
    input_shape: Annotated[list[PositiveInt] | None, BeforeValidator(as_numbers)] = option(
        None,
        "N,N",
        "How the feature columns fold into a tensor, such as 28,28.  [default: that of an array]",
        min_length=1,
    )
    group_axis: int | None = option(None, "AXIS", "Remove whole slices along this axis of the tensor; 0 is the first.")
    overfit_epochs: int | None = option(None, "N", "Train the ranker for N epochs, with no early stop.", ge=1)
    autoencoder: Literal["dense", "conv", "lstm"] = option(
        "dense", "dense|conv|lstm", "The hidden layer of the autoencoder of amber-paper and amber-retrain."
    )
    stop_after: int | None = option(
        None, "N", "Stop when N removals in a row stay below the best validation score, and keep the best count.", ge=1
    )
    device: Literal["auto", "cpu", "gpu"] = option(
        "auto", "auto|cpu|gpu", "Where to train; auto takes a GPU if it can."
    )

    def chosen_methods(self) -> list[str]:
        """The methods that were asked for by name."""
        return [self.method]

    @property
    def curve_chooses_count(self) -> bool:
        """Whether the count is neither given nor set by a budget."""
        return self.keep == "auto" and self.budget is None

    @property
    def ranker_is_keras_model(self) -> bool:
        """Whether the ranker is a model that exists already, and so may have learned from raw columns."""
        return is_keras_model(self.ranker)

    def code_modules(self) -> list[str]:
        """The modules that these settings ask to import."""
        return list(filter(None, (module_of(getattr(self, name, None)) for name in MODEL_SETTINGS)))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        methods = set(self.chosen_methods() or METHODS)
        if (self.ranker is not None or self.overfit_epochs) and methods.isdisjoint(WITH_RANKER):
            raise ValueError(f"The method {min(methods)} has no ranker to set. These have: {', '.join(WITH_RANKER)}.")
        if self.autoencoder != "dense" and methods.isdisjoint(("amber-paper", "amber-retrain")):
            raise ValueError(f"The {self.autoencoder} autoencoder needs the method amber-paper or amber-retrain.")
        if self.stop_after and (self.keep != "auto" or self.tolerance is not None):
            raise ValueError("Stopping early chooses the count, so give no count or tolerance with it.")
        if self.budget is not None and not self.costs:
            raise ValueError("A budget needs the costs of the features.")
        if self.budget is not None and (self.stop_after or self.tolerance is not None):
            raise ValueError("A budget chooses the count, so give no tolerance or early stop with it.")
        if self.costs and methods != {"amber"}:
            raise ValueError("Only the method amber weighs costs. Leave out the costs, or the other methods.")
        return self


class SplitKey(Validated):
    """What a re-selection hashes to give a row its side. Without `columns`, they are still to be chosen."""

    seed: int
    columns: list[str] = []
    by_content: bool = True


class Plan(Validated):
    """The store that a re-selection publishes to, as it was at the start. `key` is of the user's data and settings.

    `served_columns` are those of the version in service, whose model is scored on their raw cells.
    """

    store: str
    revision: str
    key: str
    split_key: SplitKey
    served_columns: list[str] = []
    force: bool = False


class Settings(Reading, Selecting):
    """Everything that decides the result of a run."""

    data: str = Field(min_length=1)
    target: str = option(..., "COL", "The column to predict.  [required]")
    split_column: str | None = option(None, "COL", "A column that says train, test or validation for each row.")
    group_column: str | None = option(None, "COL", "Rows with one value here stay on one side of every split.")
    time_column: str | None = option(None, "COL", "Test on the latest rows by this column.")
    weight_column: str | None = option(None, "COL", "A column of sample weights.")
    counts: Annotated[list[int] | Literal["all"] | None, BeforeValidator(as_counts)] = option(
        None, "N,N|all", "More counts at which to train and test a final model.  [default: up to three]"
    )
    final_model: Annotated[Any, BeforeValidator(as_model)] = option(
        None, "MODEL", "As --ranker, or a scikit-learn estimator such as sklearn.ensemble:RandomForestClassifier."
    )
    methods: Annotated[list[str] | Literal["all", "paper"] | None, BeforeValidator(as_methods)] = (
        None  # makes it a comparison
    )
    plan: Plan | None = None

    def chosen_methods(self) -> list[str]:
        """The methods that were asked for by name. A set such as "all" names none, as it depends on the task."""
        if self.methods is None:
            return [self.method]
        return self.methods if isinstance(self.methods, list) else []

    def as_json(self) -> str:
        """The settings as JSON, spelled so that Kubeflow, Airflow and Kubernetes substitute nothing in it."""
        text = self.model_dump_json(exclude_defaults=True)
        return re.sub(r'\$|\{(?!["}])|(?<=python)3', lambda match: f"\\u{ord(match[0]):04x}", text)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The settings that `as_json` wrote, or that a user typed as JSON."""
        try:
            return cls.parse(dict(json.loads(text)))
        except (json.JSONDecodeError, TypeError) as error:
            raise AmberError(f'The settings must be JSON such as {{"data": ..., "target": ...}}: {error}') from error


class Tracking(Validated):
    """Where a run is logged. It is never stored, since an address may hold a password."""

    tracking_uri: str | None = option(
        None, "URI", "MLflow's address.  [default: MLFLOW_TRACKING_URI, else ./mlflow.db]"
    )
    experiment: str = option("amber", "NAME", "The MLflow experiment.", min_length=1)
    artifact_location: str | None = option(
        None, "URI", "Where a new experiment keeps its artifacts, such as gs://bucket/mlflow.  [default: MLflow's]"
    )
    pipeline_run: str | None = Field(None, pattern=r"^[^'\"]+$")  # lets a pipeline find its run again

    def on_cluster(self) -> Self:
        """Refuse an address that would die with a pod, or show a password to all who can see the pipeline."""
        uri = self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI", "")
        if not re.match(r"https?://.|databricks", uri):
            given = f"{without_secrets(uri)} is none, and its runs would die with the pod" if uri else "none was given"
            raise AmberError(f"On a cluster, --tracking-uri must be an MLflow server's address; {given}.")
        # Azure's addresses, such as wasbs://container@account, have a user and no password.
        has_password = re.search(r"://[^/@]*:\S*@", self.artifact_location or "")
        if without_secrets(uri) != uri or has_password:
            name = "--artifact-location" if has_password else "--tracking-uri"
            raise AmberError(f"{name} holds a password, which the cluster would show. Put it in the --secret.")
        return self

    @property
    def uri(self) -> str:
        """MLflow's address: as given, else MLFLOW_TRACKING_URI, else mlflow.db in the working folder."""
        return self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path('mlflow.db').resolve()}"
