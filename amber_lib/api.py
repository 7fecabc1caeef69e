"""The whole job from Python: `run`, `compare` and `load_run`."""

import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from amber_lib.artifacts.comparison import ComparisonDirectory
from amber_lib.artifacts.mirror import open_results
from amber_lib.data.columns.roles import screening_note
from amber_lib.data.readers.frames import is_table, write_parquet
from amber_lib.errors import AmberError, did_you_mean
from amber_lib.jobs import compare as compare_job
from amber_lib.jobs import run as run_job
from amber_lib.jobs.reselection.store import folder_in_service
from amber_lib.jobs.results import ComparisonResult, RunResult, table_path
from amber_lib.jobs.reuse import inherited_settings, own_trust
from amber_lib.models.trust import Trust
from amber_lib.settings import Settings, Tracking
from amber_lib.settings.names import TABLE_IN_MEMORY
from amber_lib.settings.values import read_config
from amber_lib.steps.request import Request
from amber_lib.storage import Location

COLUMN_SETTINGS = ("target", "split_column", "group_column", "time_column", "weight_column")
SETTINGS = {*Settings.model_fields, *Tracking.model_fields, "out"} - {"plan", "pipeline_run"}


def run(
    data: Any = None,
    target: str | None = None,
    *,
    out: Location | None = None,
    overwrite: bool = False,
    from_run: Location | RunResult | None = None,
    config: Location | None = None,
    **settings: Any,
) -> RunResult:
    """Select features, train a final model and test it, as `amber run` does.

    Args:
        data: A path or a `gs://` or `s3://` address; or a pandas, polars or Arrow table.
        target: The column to predict.
        out: The run folder. By default it is `amber-runs/TABLE-HASH`.
        overwrite: Replace another run at `out`.
        from_run: An earlier result or its folder, whose unchanged steps are taken over. Without `data`, its
            settings are the defaults.
        config: A YAML file of settings. Keywords win over it.
        **settings: Any option of `amber run`, such as `keep=5` or `group_column="patient"`. `final_model` may also
            be a scikit-learn estimator, and it or `ranker` a Keras model or a function that builds one.

    Raises:
        AmberError: For a mistake in the data or the settings.
    """
    from_run = settings.pop("from", from_run)
    earlier = from_run.folder if isinstance(from_run, RunResult) else from_run
    values = _given(settings | {"data": data, "target": target, "out": out}, config, without={"methods"})
    trust = own_trust(values)
    if earlier is not None and "data" not in values:
        values = inherited_settings(earlier) | values
        if values["data"] == TABLE_IN_MEMORY:
            raise AmberError(f"The table of {earlier} was in memory. Give it again, with the settings.")
    with _request(values, trust) as (request, tracking):
        location = run_job.run(request, tracking, values.get("out"), overwrite=overwrite, from_run=earlier)
    with open_results(location, with_model=True) as folder:
        result = RunResult(folder, str(location), trust)
    if left_out := screening_note(result.summary["excluded"]):
        warnings.warn(left_out, UserWarning, stacklevel=2)
    for note in result.summary["notes"]:
        warnings.warn(note, UserWarning, stacklevel=2)
    return result


def compare(
    data: Any = None,
    target: str | None = None,
    *,
    methods: Iterable[str] | str | None = None,
    out: Location | None = None,
    overwrite: bool = False,
    config: Location | None = None,
    **settings: Any,
) -> ComparisonResult:
    """Compare selection methods on one split, with one kind of final model, as `amber compare` does.

    `methods` is a list of names from `amber_lib.settings.METHODS`, "all", or by default "paper". The other arguments
    are those of `run`. A method that fails gives a warning, and the others are kept.
    """
    given = settings | {"data": data, "target": target, "out": out, "methods": methods}
    values = {"methods": "paper"} | _given(given, config, without={"method", "tolerance", "stop_after"})
    with _request(values, own_trust(values)) as (request, tracking):
        location = compare_job.compare(request, tracking, values.get("out"), overwrite=overwrite)
    with open_results(location) as folder:
        result = ComparisonResult(folder, str(location))
    for name, error in result.summary["failed"].items():
        warnings.warn(f"{name} failed: {error}", UserWarning, stacklevel=2)
    return result


def load_run(location: Location, *, trust: Iterable[str] | str = ()) -> RunResult | ComparisonResult:
    """Open a run folder, a store's version in service, or a comparison's folder.

    `trust` names the modules whose code the final model may load, beside those in AMBER_TRUST.
    """
    address = folder_in_service(os.fspath(location))
    with open_results(address, with_model=True) as folder:
        if folder.dataset.manifest is None:
            raise AmberError(f"{location} is neither a run folder nor a store with a version. Check the path.")
        if folder.has(ComparisonDirectory):
            return ComparisonResult(folder, address)
        return RunResult(folder, address, Trust.of([trust] if isinstance(trust, str) else trust))


def _given(keywords: Mapping[str, Any], config: Location | None, without: set[str]) -> dict[str, Any]:
    """The keywords that are not None, over the config file's settings. An unknown name is refused."""
    known = SETTINGS - without
    for name in keywords:
        if name not in known:
            raise AmberError(f"There is no setting {name!r} here. {did_you_mean(name, sorted(known))}")
    from_file = read_config(config, known) if config else {}
    return from_file | {name: value for name, value in keywords.items() if value is not None}


@contextmanager
def _request(values: Mapping[str, Any], trust: Trust) -> Iterator[tuple[Request, Tracking]]:
    """A table in memory is written to a scratch file, which lasts as long as the block."""
    data = values.get("data")
    fields = {name: _plain(name, value) for name, value in values.items() if name != "data"}
    if data is not None:
        fields["data"] = TABLE_IN_MEMORY if is_table(data) else table_path(data)
    settings = Settings.parse({name: value for name, value in fields.items() if name in Settings.model_fields})
    tracking = Tracking.parse({name: value for name, value in fields.items() if name in Tracking.model_fields})
    if not is_table(data):
        yield Request.of(settings, trust=trust), tracking
        return
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "table.parquet")
        write_parquet(data, path)
        try:
            yield Request.of(settings, data=str(path), trust=trust), tracking
        except AmberError as error:
            error.args = (str(error).replace(str(path), "The table"),)
            raise


def _plain(name: str, value: Any) -> Any:
    """A path as text; and a column's label too, since a table's columns may be numbered."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if name in COLUMN_SETTINGS and isinstance(value, int):
        return str(value)
    if name == "costs" and hasattr(value, "items"):
        return {str(label): price for label, price in value.items()}
    if name in ("ignore", "always_keep", "categorical") and not isinstance(value, str):
        return [str(label) for label in (value if isinstance(value, Iterable) else [value])]
    return value
