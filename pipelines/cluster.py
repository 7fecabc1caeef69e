"""What the pods ask of a cluster, for Kubeflow and Airflow alike."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from amber_lib.settings import Validated, option
from amber_lib.settings.values import as_list

MLFLOW_SECRET_KEYS = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")
KEY_FOLDER = "/var/secrets/google"
KEY_FILE = f"{KEY_FOLDER}/key.json"
REQUIRE_GPU = "AMBER_REQUIRE_GPU"  # where it is 1, a step that sees no GPU fails
QUANTITY = r"^\d+(\.\d+)?(m|[KMGT]i?)?$"
Pairs = Annotated[list[Annotated[str, Field(pattern=r"^[\w./-]+=[\w.-]*$")]], BeforeValidator(as_list)]


class Cluster(Validated):
    """The image, the resources and the secrets of the pods."""

    image: str = option(..., "IMAGE", "The image built from the Dockerfile.  [required]", min_length=1)
    cpu_only: bool = option(False, "", "Ask for no GPU.")
    gpu_type: str = option("nvidia.com/gpu", "NAME", "The resource that the training steps ask for.")
    node_selector: Pairs = option([], "KEY=VALUE", "A label of the nodes for the training steps. Repeatable.")
    toleration: str = option(
        "nvidia.com/gpu", "KEY[=VALUE]", "The taint of the GPU nodes.", pattern=r"^[\w./-]+(=[\w.-]+)?$"
    )
    cpu: str = option("2", "N", "The cores that a step asks for.", pattern=QUANTITY)
    memory: str = option("8Gi", "SIZE", "The memory that a step asks for, and its limit.", pattern=QUANTITY)
    retries: int = option(2, "N", "How often a failed pod is tried again.", ge=0)
    retry_policy: Literal["Always", "OnFailure", "OnError"] | None = option(
        None,
        "Always|OnFailure|OnError",
        "Which failures are retried. Kubeflow before 2.18 rejects it.  [default: the cluster's]",
    )
    secret: str = option("amber-mlflow", "NAME", "The Kubernetes secret with MLflow's credentials, if it exists.")
    gcp_secret: str | None = option(None, "NAME", "A Kubernetes secret with a key.json.  [default: Workload Identity]")

    @property
    def node_labels(self) -> dict[str, str]:
        """The labels that the training steps' nodes must have."""
        return dict(pair.split("=") for pair in self.node_selector)

    @property
    def gpu_toleration(self) -> dict[str, str]:
        """The toleration of the GPU nodes' taint, in Kubernetes' fields."""
        key, _, value = self.toleration.partition("=")
        return {"key": key, "effect": "NoSchedule"} | (
            {"operator": "Equal", "value": value} if value else {"operator": "Exists"}
        )
