"""One validated description of a run. The command's options and the YAML keys are made from these fields."""

import codecs
import numbers
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from amber_lib.errors import AmberError, did_you_mean


def read_yaml(path: str | Path) -> dict[str, Any]:
    """A YAML mapping. Every value is read as text, so that a column called `no` or `010` keeps its name."""
    try:
        content = yaml.load(Path(path).read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise AmberError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise AmberError(f"Cannot read {path}: {error}") from error
    if not isinstance(content, dict | None):
        raise AmberError(f"{path} must hold lines of the form `name: value`.")
    return content or {}


def _keep(value: Any) -> int | float | str:
    if isinstance(value, str):
        value = value.strip().lower()
        if value == "auto":
            return value
        try:
            value = float(value[:-1]) / 100 if value.endswith("%") else int(value) if value.isdigit() else float(value)
        except ValueError:
            value = None
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 1:
        return int(value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and 0 < float(value) <= 1:
        return float(value)
    raise ValueError("give a count such as 50, a share such as 10% or 0.1, or auto")


def _counts(value: Any) -> Any:
    parts = value.split(",") if isinstance(value, str) else value
    if value is None or value == "all":
        return value
    if isinstance(parts, list | tuple) and all(str(part).strip().isdigit() and int(part) > 0 for part in parts):
        return sorted({int(part) for part in parts})
    raise ValueError("give counts such as 5,10,50, or all")


def _names(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _groups(value: Any) -> Any:
    return read_yaml(value) if isinstance(value, str | Path) else value


Names = Annotated[list[str], BeforeValidator(_names)]


def _option(default: Any, metavar: str, description: str, **limits: Any) -> Any:
    return Field(default, title=metavar, description=description, **limits)


class Validated(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], spelled: Mapping[str, str] | None = None) -> Self:
        """Validate `values`. `spelled` gives the names under which the user knows the fields."""
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            error = invalid.errors()[0]
        field = str(error["loc"][0])
        name = (spelled or {}).get(field, field)
        if error["type"] == "missing":
            raise AmberError(f"{name} is required.")
        if error["type"] == "extra_forbidden":
            raise AmberError(f"There is no setting {field!r}. {did_you_mean(field, cls.model_fields)}")
        reason = error["msg"].removeprefix("Value error, ").rstrip(".")
        raise AmberError(f"Bad value {error['input']!r} for {name}: {reason[0].lower()}{reason[1:]}.")


class Spelling(Validated):
    """How cells are written, for tables that do not show it."""

    decimal: Literal["point", "comma"] | None = _option(
        None, "point|comma", "The decimal mark, where the table leaves it open (1,234)."
    )
    date_order: Literal["dmy", "mdy"] | None = _option(
        None, "dmy|mdy", "Day or month first, where the table leaves it open (01/02/2024)."
    )


class Reading(Spelling):
    """How to read a file."""

    no_header: bool = _option(False, "", "The file has no header row; the columns are then c1, c2, ...")
    sheet: str | None = _option(None, "NAME", "The sheet to read, if a workbook has several.")
    encoding: str | None = _option(None, "NAME", "The text encoding, such as cp1250.  [default: detected]")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            return name and codecs.lookup(name).name
        except LookupError as error:
            raise ValueError("give an encoding such as utf-8 or cp1250") from error


class Selecting(Spelling):
    """What to select, and how: all that the selector and the command share."""

    keep: Annotated[int | float | Literal["auto"], BeforeValidator(_keep)] = _option(
        "auto", "N|N%|auto", "How many features to keep; auto is the fewest that predict as well as the best count."
    )
    tolerance: float | None = _option(
        None,
        "X",
        "With --keep auto, accept validation scores this far below the best count's, such as 0.01.",
        ge=0,
        lt=1,
    )
    task: Literal["classification", "regression"] | None = _option(
        None, "classification|regression", "What the target is.  [default: inferred]"
    )
    ignore: Names = _option([], "COL", "Leave this column out. Repeatable.")
    always_keep: Names = _option([], "COL", "Keep this column or group; it counts towards --keep. Repeatable.")
    feature_groups: Annotated[dict[str, Names], BeforeValidator(_groups)] = _option(
        {}, "FILE", "YAML that maps a group's name to columns which stay or leave together."
    )
    method: Literal["amber", "amber-paper", "amber-relevance", "amber-retrain"] = _option(
        "amber", "NAME", "amber, or the paper's amber-paper, amber-relevance or amber-retrain."
    )
    repeats: int = _option(1, "N", "Rank with N seeds and merge the rankings.", ge=1, le=100)
    seed: int = _option(0, "N", "Seed of the splits and the training.", ge=0, lt=2**32)
    step: int | None = _option(
        None, "N", "Features removed in a round.  [default: 10% for amber, 1 for the paper's methods]", ge=1
    )
    score_rows: int | None = _option(
        None, "N", "Rows that score features in a round.  [default: 2048 for amber, all for the paper's methods]", ge=1
    )


class Settings(Reading, Selecting):
    """Everything that decides the result of a run."""

    data: str = Field(min_length=1)
    target: str = _option(..., "COL", "The column to predict.  [required]")
    split_column: str | None = _option(None, "COL", "A column that says train, test or validation for each row.")
    group_column: str | None = _option(None, "COL", "Rows with one value here stay on one side of every split.")
    time_column: str | None = _option(None, "COL", "Test on the latest rows by this column.")
    weight_column: str | None = _option(None, "COL", "A column of sample weights.")
    counts: Annotated[list[int] | Literal["all"] | None, BeforeValidator(_counts)] = _option(
        None, "N,N|all", "More counts at which to train and test a final model.  [default: up to three]"
    )


class Tracking(Validated):
    """Where a run is logged. It is never stored, since an address may hold a password."""

    tracking_uri: str | None = _option(
        None, "URI", "MLflow's address.  [default: MLFLOW_TRACKING_URI, else ./mlflow.db]"
    )
    experiment: str = _option("amber", "NAME", "The MLflow experiment.", min_length=1)

    @property
    def uri(self) -> str:
        return self.tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path('mlflow.db').resolve()}"
