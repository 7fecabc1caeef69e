"""What the pods ask of a cluster, for Kubeflow and Airflow alike."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from amber_lib.errors import AmberError
from amber_lib.jobs.pods import VOLUMES
from amber_lib.settings import Settings, Validated, option
from amber_lib.settings.values import as_list
from pipelines.gpu import steps_that_gain, training_steps

MLFLOW_SECRET_KEYS = ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN")
S3_SECRET_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
KUBEFLOW_SECRET, KUBEFLOW_SECRET_KEYS = "mlpipeline-minio-artifact", ("accesskey", "secretkey")
KEY_FOLDER = "/var/secrets/google"
REQUIRE_GPU = "AMBER_REQUIRE_GPU"  # where it is 1, a step that sees no GPU fails
QUANTITY = r"^\d+(\.\d+)?(m|[KMGT]i?)?$"
Mounts = Annotated[list[Annotated[str, Field(pattern=r"^[a-z0-9.-]+:(/[\w.-]+)+/?$")]], BeforeValidator(as_list)]
Pairs = Annotated[list[Annotated[str, Field(pattern=r"^[\w./-]+=[\w.-]*$")]], BeforeValidator(as_list)]


@dataclass(frozen=True)
class Placement:
    """What sets one step's pod apart: the labels that its node must have, and whether it asks for a GPU."""

    node_labels: dict[str, str]
    gpu: bool


class Cluster(Validated):
    """The image, the resources and the secrets of the pods."""

    image: str = option(..., "IMAGE", "The image built from the Dockerfile.  [required]", min_length=1)
    cpu_only: bool = option(False, "", "Ask for no GPU.")
    always_gpu: bool = option(False, "", "Ask for a GPU in every training step.  [default: where the settings gain]")
    gpu_type: str = option("nvidia.com/gpu", "NAME", "The resource that a GPU step asks for.")
    node_selector: Pairs = option(
        [], "KEY=VALUE", "A label of the nodes for the GPU steps, or with --cpu-only the training steps. Repeatable."
    )
    toleration: str = option(
        "nvidia.com/gpu", "KEY[=VALUE]", "The taint of the GPU nodes.", pattern=r"^[\w./-]+(=[\w.-]+)?$"
    )
    cpu: str = option("2", "N", "The cores that a step asks for.", pattern=QUANTITY)
    memory: str = option("8Gi", "SIZE", "The memory that a step asks for, and its limit.", pattern=QUANTITY)
    disk: str = option("10Gi", "SIZE", "The local disk that a step asks for.", pattern=QUANTITY)
    retries: int = option(2, "N", "How often a failed pod is tried again.", ge=0)
    retry_policy: Literal["Always", "OnFailure", "OnError"] | None = option(
        None,
        "Always|OnFailure|OnError",
        "Which failures are retried. Kubeflow before 2.18 rejects it.  [default: the cluster's]",
    )
    run_as_non_root: bool = option(
        False, "", "Say so in each pod, for the restricted level. Kubeflow before 2.16 rejects it."
    )
    secret: str = option("amber-mlflow", "NAME", "The Kubernetes secret with MLflow's credentials, if it exists.")
    gcp_secret: str | None = option(None, "NAME", "A Kubernetes secret with a key.json.  [default: Workload Identity]")
    s3_secret: str | None = option(
        None,
        "NAME",
        f"A Kubernetes secret with {' and '.join(S3_SECRET_KEYS)}, or Kubeflow's own {KUBEFLOW_SECRET}.  "
        "[default: the service account's role]",
    )
    s3_endpoint: str | None = option(
        None, "URL", "The S3 server, as the pods reach it.  [default: Amazon's]", pattern=r"^https?://[^@?\s]+$"
    )
    s3_region: str | None = option(None, "NAME", "The region of the S3 server.", pattern=r"^[\w-]+$")
    volume: Mounts = option([], "CLAIM:PATH", "Mount this PersistentVolumeClaim in every pod. Repeatable.")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.cpu_only and self.always_gpu:
            raise ValueError("Give either --cpu-only or --always-gpu.")
        if not len(self.mounts) == len(set(self.mounts.values())) == len(self.volume):
            raise ValueError("Each --volume needs a claim and a path of its own.")
        return self

    def placement(self, step: str, settings: Settings | None) -> Placement:
        """Where a step runs. Without `settings`, as for a compiled pipeline, it is placed for the default ones."""
        labels = dict(pair.split("=") for pair in self.node_selector)
        if self.cpu_only:
            if settings and settings.device == "gpu":
                raise AmberError("With --cpu-only no pod has the GPU that --device gpu needs. Leave one of them out.")
            return Placement(labels if step in training_steps() else {}, gpu=False)
        gaining = steps_that_gain(settings) if settings else set()
        gpu = step in (training_steps() if self.always_gpu else gaining)
        # A pod without the toleration would wait for ever for a GPU node.
        return Placement(labels if gpu else {}, gpu)

    def variables(self, placement: Placement) -> dict[str, str]:
        """A pod's environment, other than its secrets."""
        variables = {
            "GOOGLE_APPLICATION_CREDENTIALS": f"{KEY_FOLDER}/key.json" if self.gcp_secret else None,
            "AWS_ENDPOINT_URL_S3": self.s3_endpoint,
            "AWS_DEFAULT_REGION": self.s3_region,
            VOLUMES: ":".join(self.mounts.values()),
            REQUIRE_GPU: "1" if placement.gpu else None,
        }
        return {name: value for name, value in variables.items() if value}

    @property
    def s3_variables(self) -> dict[str, str]:
        """For each key of the `s3_secret`, the variable that it sets."""
        keys = KUBEFLOW_SECRET_KEYS if self.s3_secret == KUBEFLOW_SECRET else S3_SECRET_KEYS
        return dict(zip(keys, S3_SECRET_KEYS, strict=True)) if self.s3_secret else {}

    @property
    def mounts(self) -> dict[str, str]:
        """For each claim, the path at which it is mounted."""
        return dict(pair.split(":") for pair in self.volume)

    @property
    def gpu_toleration(self) -> dict[str, str]:
        """The toleration of the GPU nodes' taint, in Kubernetes' fields."""
        key, _, value = self.toleration.partition("=")
        return {"key": key, "effect": "NoSchedule"} | (
            {"operator": "Equal", "value": value} if value else {"operator": "Exists"}
        )
