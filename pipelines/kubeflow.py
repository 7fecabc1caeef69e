"""The selection, re-selection and comparison pipelines."""

from pathlib import Path
from typing import Any

from kfp import compiler, dsl, kubernetes

import components
from amber_lib.settings import Settings
from pipelines.cluster import KEY_FOLDER, MLFLOW_SECRET_KEYS, Cluster, Placement

RUN_ID = dsl.PIPELINE_JOB_ID_PLACEHOLDER
# Argo counts this from the start of the first try, and kills a retried pod when it is over. The default is an hour.
RETRY_WINDOW = "30d"
# Those that `_add_kubernetes_settings` reads.
KUBERNETES_OPTIONS = {"secret", "s3_secret", "gcp_secret", "volume", "node_selector", "toleration", "run_as_non_root"}


class Pipelines:
    """Wires the components into the three pipelines.

    A loop has no name, because some drivers then cannot find the outputs that `dsl.Collected` asks for.

    Args:
        cluster: None for `kfp.local`, whose pods ask for nothing.
        settings: Those of the runs to come, if they are known. They decide which steps ask for a GPU.
        data_fingerprint: For a pipeline that runs once and at once, so that it need not hash the data again.
        for_kubernetes: False leaves out the YAML's second document, with the secrets, volumes and tolerations.
    """

    def __init__(
        self,
        cluster: Cluster | None,
        settings: Settings | None = None,
        *,
        data_fingerprint: str | None = None,
        for_kubernetes: bool = True,
    ) -> None:
        self._cluster, self._settings = cluster, settings
        self._data_fingerprint, self._for_kubernetes = data_fingerprint, for_kubernetes
        self._components = components.load(cluster.image if cluster else "python")

    def selection(self) -> Any:
        """The pipeline of `amber run`."""

        @dsl.pipeline(name="amber-selection", description="Select features, train a final model and test it.")
        def selection(  # type: ignore[no-untyped-def]
            settings: str, tracking_uri: str, out: str = "", experiment: str = "amber", artifact_location: str = ""
        ):
            log: dict[str, Any] = {"tracking_uri": tracking_uri, "experiment": experiment}
            with self._ending(log):
                ingest = self._ingest(settings=settings, out=out, artifact_location=artifact_location, **log)
                made = self._select_and_train(settings, ingest, log)
                scored = {name: made[name] for name in ("dataset", "ranking", "model")}
                report = self._task("evaluate", finish=False, **scored, **log).outputs["report"]
                self._task("save", **made, report=report, out=out, **log)

        return selection

    def reselection(self) -> Any:
        """The pipeline of `amber reselect`."""

        @dsl.pipeline(name="amber-reselection", description="Select again, and publish if it earns the change.")
        def reselection(  # type: ignore[no-untyped-def]
            settings: str,
            tracking_uri: str,
            store: str,
            experiment: str = "amber",
            artifact_location: str = "",
            force: bool = False,
        ):
            log: dict[str, Any] = {"tracking_uri": tracking_uri, "experiment": experiment}
            with self._ending(log):
                ingest = self._ingest(
                    settings=settings, store=store, force=force, artifact_location=artifact_location, **log
                )
                with dsl.If(ingest.outputs["Output"] == True, name="changed"):  # noqa: E712
                    self._fail_if_refused(self._task("publish", **self._select_and_train(settings, ingest, log), **log))
                with dsl.If(ingest.outputs["Output"] == False, name="unchanged-or-refused"):  # noqa: E712
                    self._fail_if_refused(ingest)

        return reselection

    def comparison(self) -> Any:
        """The pipeline of `amber compare`."""

        @dsl.pipeline(
            name="amber-comparison", description="Compare selection methods, with a pod for each method and seed."
        )
        def comparison(  # type: ignore[no-untyped-def]
            settings: str, tracking_uri: str, out: str = "", experiment: str = "amber", artifact_location: str = ""
        ):
            log: dict[str, Any] = {"tracking_uri": tracking_uri, "experiment": experiment}
            with self._ending(log):
                dataset = self._ingest(settings=settings, out=out, artifact_location=artifact_location, **log).outputs[
                    "dataset"
                ]
                with dsl.ParallelFor(self._task("share_trials", dataset=dataset).output) as name:
                    result = self._task("trial", dataset=dataset, name=name).output
                self._task("conclude", dataset=dataset, trials=dsl.Collected(result), out=out, **log)

        return comparison

    def for_run(self, store: str | None) -> Any:
        """The pipeline for a command: a re-selection with a store, a comparison with methods, and else a selection."""
        if store:
            return self.reselection()
        return self.comparison() if self._settings and self._settings.methods else self.selection()

    def compile(self, folder: Path) -> list[Path]:
        """Write the YAML of each pipeline and of each component, and return the paths."""
        (folder / "components").mkdir(parents=True, exist_ok=True)
        definitions = {
            folder / f"{name}.yaml": getattr(self, name)() for name in ("selection", "reselection", "comparison")
        }
        definitions |= {folder / "components" / f"{name}.yaml": made for name, made in vars(self._components).items()}
        for path, definition in definitions.items():
            compiler.Compiler().compile(definition, str(path))
        return list(definitions)

    def _ending(self, log: dict[str, Any]) -> dsl.ExitHandler:
        return dsl.ExitHandler(self._task("end_run", light=True, pipeline_run=RUN_ID, **log))

    def _ingest(self, **arguments: Any) -> dsl.PipelineTask:
        if self._data_fingerprint:
            arguments["data_fingerprint"] = self._data_fingerprint
        return self._task("ingest", pipeline_run=RUN_ID, on_cluster=self._cluster is not None, **arguments)

    def _fail_if_refused(self, step: dsl.PipelineTask) -> None:
        """A task of its own, because Kubeflow's retries cannot tell a refusal from a crash."""
        self._task("fail_if_refused", light=True, retry=False, outcome=step.outputs["outcome"])

    def _select_and_train(self, settings: str, ingest: dsl.PipelineTask, log: dict[str, Any]) -> dict[str, Any]:
        dataset = ingest.outputs["dataset"]
        given = {"dataset": dataset, **log}
        # A task of its own, because `kfp.local` loops only over the unnamed output of a task in the same block.
        repeats = self._task("share_repeats", light=True, settings=settings).after(ingest)
        with dsl.ParallelFor(repeats.output) as part:
            ranker = self._task("train_ranker", part=part, **given).outputs["ranker"]
            ranking = self._task("eliminate", ranker=ranker, part=part, **given).outputs["ranking"]
        merged = self._task(
            "merge_rankings", step="eliminate", rankers=dsl.Collected(ranker), parts=dsl.Collected(ranking), **given
        ).outputs
        with dsl.ParallelFor(merged["Output"]) as part:
            model = self._task("train_final", ranking=merged["ranking"], part=part, **given).outputs["model"]
        model = self._task("gather_models", parts=dsl.Collected(model), **given).outputs["model"]
        return {"dataset": dataset, "ranker": merged["ranker"], "ranking": merged["ranking"], "model": model}

    def _task(
        self, component: str, *, step: str = "", light: bool = False, retry: bool = True, **arguments: Any
    ) -> dsl.PipelineTask:
        """`step` is the one whose work the component does, if that has another name."""
        # The cache keys on parameters, so it would answer new data behind an old address with old results.
        task, cluster = getattr(self._components, component)(**arguments).set_caching_options(False), self._cluster
        if cluster is None:
            return task
        cpu, memory = ("250m", "1Gi") if light else (cluster.cpu, cluster.memory)
        task.set_cpu_request(cpu).set_memory_request(memory).set_memory_limit(memory)
        if retry and cluster.retries:
            task.set_retry(cluster.retries, "30s", backoff_max_duration=RETRY_WINDOW, policy=cluster.retry_policy)
        placement = cluster.placement(step or component, self._settings)
        for name, value in cluster.variables(placement).items():
            task.set_env_variable(name, value)
        if placement.gpu:
            task.set_accelerator_type(cluster.gpu_type).set_accelerator_limit(1)
        if self._for_kubernetes:
            _add_kubernetes_settings(task, cluster, placement)
        return task


def _add_kubernetes_settings(task: dsl.PipelineTask, cluster: Cluster, placement: Placement) -> None:
    kubernetes.use_secret_as_env(task, cluster.secret, {key: key for key in MLFLOW_SECRET_KEYS}, optional=True)
    if cluster.s3_secret:
        kubernetes.use_secret_as_env(task, cluster.s3_secret, cluster.s3_variables)
    if cluster.gcp_secret:
        kubernetes.use_secret_as_volume(task, cluster.gcp_secret, KEY_FOLDER)
    for claim, path in cluster.mounts.items():
        kubernetes.mount_pvc(task, claim, path)
    for key, value in placement.node_labels.items():
        kubernetes.add_node_selector(task, key, value)
    if placement.gpu:
        kubernetes.add_toleration(task, **cluster.gpu_toleration)
    if cluster.run_as_non_root:  # the server sets the other fields of the restricted level itself
        kubernetes.set_security_context(task, run_as_non_root=True)
