"""MLflow's model registry, in which a store's versions are tagged with their folders."""

from amber_lib.errors import TrackingError
from amber_lib.tracking.client import Client, ignoring

FOLDER_TAG, ALIAS = "amber.folder", "champion"


def move_alias(client: Client, model_name: str, folder: str) -> bool:
    """Move the alias to the model of a store's folder. Returns False if the registry lacks that model."""
    versions = client.search_model_versions(f"name = '{model_name}' and tags.`{FOLDER_TAG}` = '{folder}'")
    if versions:
        client.set_registered_model_alias(model_name, ALIAS, versions[0].version)
    return bool(versions)


def register(client: Client, model_name: str, folder: str, run_id: str) -> None:
    """Register a run's model as that of a store's folder."""
    with ignoring("RESOURCE_ALREADY_EXISTS"):
        client.create_registered_model(model_name)
    outputs = client.get_run(run_id).outputs.model_outputs
    if not outputs:
        raise TrackingError(f"The MLflow run {run_id} has no model yet.")
    model = client.get_logged_model(outputs[-1].model_id)
    client.create_model_version(
        model_name, model.artifact_location, run_id, {FOLDER_TAG: folder}, model_id=model.model_id
    )
