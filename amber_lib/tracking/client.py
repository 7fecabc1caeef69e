"""MLflow's client, with the service's failures told apart from AMBER's own faults."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import amber_lib.tracking.environment  # noqa: F401  # isort: skip
import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_registered_artifact_repositories
from mlflow.tracking._tracking_service.utils import _tracking_store_registry
from mlflow.utils.uri import get_uri_scheme

from amber_lib import storage
from amber_lib.errors import AmberError, TrackingError, without_secrets
from amber_lib.settings import Tracking
from amber_lib.storage.local import atomic_write

SQLITE = "sqlite:///"
ARTIFACT_WRITES = ("log_artifact", "log_dict", "log_model_artifacts", "log_text")
ARTIFACT_ADVICE = (
    "An artifact could not be stored. Give this process access to the experiment's artifact location, or use a new "
    "--experiment on a server that has --artifacts-destination."
)
HOST_ADVICE = "Add this host and port to the server's --allowed-hosts."


class Client:
    """Has the methods of `mlflow.MlflowClient`. A failure of the service is raised as a TrackingError."""

    def __init__(self, uri: str) -> None:
        self._uri = uri
        with self._service_errors(also=(ValueError,)):  # as for a port that is no number
            self._client = _sqlite_client(uri) if uri.startswith(SQLITE) else mlflow.MlflowClient(uri, registry_uri=uri)

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._client, name)

        def call(*arguments: Any, **options: Any) -> Any:
            with self._service_errors(advice=ARTIFACT_ADVICE if name in ARTIFACT_WRITES else ""):
                return method(*arguments, **options)

        return call

    @contextmanager
    def _service_errors(self, also: tuple[type[Exception], ...] = (), advice: str = "") -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # MLflow and each store's driver raise classes of their own, or an OSError; a missing driver is an
            # ImportError. Python's other errors, such as a TypeError, mean that AMBER made a wrong call.
            if type(error).__module__ == "builtins" and not isinstance(error, (OSError, ImportError, *also)):
                raise
            cause = str(error).strip().partition("\n")[0]
            message = without_secrets(f"Cannot use MLflow at {self._uri}: {cause}")[:500]
            if "Invalid Host header" in str(error):
                advice = HOST_ADVICE
            raise TrackingError(f"{message}\n{advice}".strip(), getattr(error, "error_code", None)) from None


@contextmanager
def ignoring(error_code: str) -> Iterator[None]:
    """Pass over one of MLflow's refusals, such as RESOURCE_ALREADY_EXISTS when another run got there first."""
    try:
        yield
    except TrackingError as error:
        if error.code != error_code:
            raise


def check_schemes(tracking: Tracking) -> None:
    """Refuse an address whose scheme neither MLflow nor one of its installed plugins knows."""
    _check_scheme(tracking.uri, "--tracking-uri", _tracking_store_registry._registry)
    _check_scheme(tracking.artifact_location or "", "--artifact-location", get_registered_artifact_repositories())


def _sqlite_client(uri: str) -> mlflow.MlflowClient:
    """Two processes that make one SQLite store at once, or a kill, could leave it half migrated."""
    database = Path(uri.removeprefix(SQLITE).partition("?")[0])
    with FileLock(f"{database}.lock"):
        if not database.exists():
            with atomic_write(database) as draft:
                mlflow.MlflowClient(f"{SQLITE}{draft}").search_experiments(max_results=1)
        return mlflow.MlflowClient(uri, registry_uri=uri)


def _check_scheme(address: str, option: str, known: Collection[str]) -> None:
    written = storage.scheme_of(address)
    try:
        # MLflow takes a scheme that it cannot parse, such as `my_store`, for a local folder.
        is_known = not written or (get_uri_scheme(address) or written) in known
    except MlflowException, ValueError:
        is_known = False
    if not is_known:
        raise AmberError(
            f"{storage.printable(address)} has the scheme {written!r}, which MLflow cannot use for {option}. "
            f"It knows {', '.join(sorted(filter(None, known)))}."
        )
