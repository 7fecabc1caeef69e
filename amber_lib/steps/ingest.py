"""Step 1: read the table, split it, and encode it with statistics from the training rows."""

import json
import shutil
from typing import TYPE_CHECKING

from amber_lib.artifacts.dataset import SOURCE, DatasetDirectory, Source
from amber_lib.data.loading import load_dataset
from amber_lib.data.prepare import check_settings
from amber_lib.data.readers.sources import find_files
from amber_lib.settings import Reading, Settings
from amber_lib.settings.values import MODEL_SETTINGS, is_model_file
from amber_lib.steps.request import Request
from amber_lib.steps.step import Step, StepContext

if TYPE_CHECKING:
    from amber_lib.tracking.tracker import Tracker

SETTINGS = (
    *Reading.model_fields,
    *("target", "task", "ignore", "always_keep", "categorical", "feature_groups", "input_shape", "group_axis"),
    *("split_column", "group_column", "time_column", "weight_column", "independent_rows", "seed", "plan"),
)


def ingest(context: StepContext, out: DatasetDirectory) -> None:
    """Write the training, validation and test rows, with their encoding and the settings."""
    request = context.request
    assert request is not None
    loaded = load_dataset(request.data, context.settings, context.progress)
    out.write_rows(loaded.dataset, loaded.test, from_disk=loaded.on_disk)
    if loaded.served_cells is not None:
        out.write_served_cells(loaded.served_cells)
    for name, address in _model_files(context.settings).items():
        with find_files(address)[0].local() as path:
            shutil.copyfile(path, out.new_model_file(name.replace("_", " ")))
    out.write_source(_source(request, loaded.settings, loaded.columns))


def take_over(context: StepContext, out: DatasetDirectory, earlier: DatasetDirectory) -> None:
    """Copy the rows, and store them with the present settings of the later steps."""
    assert context.request is not None
    check_settings(context.settings, earlier.metadata)
    out.copy_files(earlier, without=(SOURCE,))
    out.write_source(_source(context.request, earlier.settings, earlier.source.columns))


def log(tracker: Tracker, dataset: DatasetDirectory) -> None:
    """The settings and the table's size as parameters, and the settings as a file too, since a parameter is cut."""
    source, metadata = dataset.source, dataset.metadata
    params = {name: value for name, value in source.settings.items() if value not in (None, [], {})}
    params.pop("plan", None)  # differs when a pipeline's first step is retried, and a parameter cannot change
    params |= {
        "task": metadata.target.task_name,
        "data_fingerprint": source.fingerprint,
        "n_features_total": len(metadata.encoding.features),
    }
    params |= {f"{split}_rows": count for split, count in metadata.rows.items()}
    tracker.log_params({name: value if isinstance(value, str) else json.dumps(value) for name, value in params.items()})
    tracker.log_json(source.settings, "settings.json")


def _source(request: Request, completed: Settings, columns: list[str]) -> Source:
    """`completed` has this step's settings with whatever the file implies."""
    settings = request.settings.model_copy(update={name: getattr(completed, name) for name in SETTINGS})
    return Source(
        settings=settings.model_dump(),
        given=request.settings.model_dump(exclude_defaults=True),
        fingerprint=request.fingerprints[0],
        columns=columns,
    )


def _model_files(settings: Settings) -> dict[str, str]:
    """The .keras files that the settings name, by setting. They are copied, and their inputs are encoded to suit."""
    return {name: getattr(settings, name) for name in MODEL_SETTINGS if is_model_file(getattr(settings, name))}


STEP = Step(
    label="Read and normalise the table",
    inputs=(),
    output=DatasetDirectory,
    run=ingest,
    settings=SETTINGS,
    log=log,
    take_over=take_over,
    jobs=("select", "reselect", "run"),
)
