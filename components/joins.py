"""The components that share a step out and put it together, and those that end a pipeline."""

from kfp.dsl import Artifact, Dataset, Input, Metrics, Model, Output, PipelineTaskFinalStatus


def share_repeats(settings: str) -> list:
    """The parts to share the repeats out to."""
    from amber_lib.settings import Settings
    from amber_lib.steps.parts import part_names

    return part_names(Settings.from_json(settings).repeats)


def merge_rankings(
    dataset: Input[Dataset],
    rankers: Input[list[Model]],
    parts: Input[list[Artifact]],
    tracking_uri: str,
    ranker: Output[Model],
    ranking: Output[Artifact],
    experiment: str = "amber",
) -> list:
    """Merge the repeats' rankings and choose the count. Returns the parts to share the final models out to."""
    from pathlib import Path

    from amber_lib.artifacts.dataset import DatasetDirectory
    from amber_lib.artifacts.ranking import RankingDirectory
    from amber_lib.cli.pod import pod
    from amber_lib.jobs import pods
    from amber_lib.steps.counts import n_final_pods
    from amber_lib.steps.parts import part_names
    from amber_lib.steps.step import Share

    with pod(tracking_uri, experiment) as tracking:
        pods.gather("train_ranker", dataset.path, [part.path for part in rankers], ranker.path, tracking)
        share = Share(gathered=[Path(part.path) for part in parts])
        kept = pods.checkpoints(dataset.uri, "merged")
        pods.run_step("eliminate", [dataset.path, ranker.path], ranking.path, tracking, share=share, checkpoints=kept)
    return part_names(n_final_pods(DatasetDirectory(dataset.path), RankingDirectory(ranking.path)))


def gather_models(
    dataset: Input[Dataset],
    parts: Input[list[Model]],
    tracking_uri: str,
    model: Output[Model],
    experiment: str = "amber",
) -> None:
    """Put the final models into one artifact, and log the chosen one."""
    from amber_lib.cli.pod import pod
    from amber_lib.jobs import pods

    with pod(tracking_uri, experiment) as tracking:
        pods.gather("train_final", dataset.path, [part.path for part in parts], model.path, tracking)


def save(
    dataset: Input[Dataset],
    ranker: Input[Model],
    ranking: Input[Artifact],
    model: Input[Model],
    report: Input[Artifact],
    tracking_uri: str,
    experiment: str = "amber",
    out: str = "",
) -> None:
    """Write the run folder to `out` if there is one, log what an MLflow outage left out, and end the run."""
    from amber_lib.cli.pod import pod
    from amber_lib.jobs import pods

    with pod(tracking_uri, experiment) as tracking:
        pods.save([artifact.path for artifact in (dataset, ranker, ranking, model, report)], out, tracking)


def publish(
    dataset: Input[Dataset],
    ranker: Input[Model],
    ranking: Input[Artifact],
    model: Input[Model],
    tracking_uri: str,
    comparison: Output[Metrics],
    outcome: Output[Artifact],
    experiment: str = "amber",
) -> str:
    """Publish the new selection if it earns the change from the one in service. Returns what was done.

    A refusal does not fail this task, which would be retried. Give `outcome` to `fail_if_refused`.
    """
    from amber_lib.cli.pod import pod
    from amber_lib.jobs.pods import report_outcome
    from amber_lib.jobs.reselection import publishing

    with pod(tracking_uri, experiment) as tracking:
        decided = publishing.publish([artifact.path for artifact in (dataset, ranker, ranking, model)], tracking)
    for name, value in decided.metrics().items():
        comparison.log_metric(name, value)
    report_outcome(decided, outcome.path)
    return " ".join(decided.lines())


def fail_if_refused(outcome: Input[Artifact]) -> None:
    """Fail with the reason if `ingest` or `publish` refused the new data. Give this task no retries."""
    from amber_lib.cli import pod

    pod.fail_if_refused(outcome.path)


def end_run(status: PipelineTaskFinalStatus, tracking_uri: str, pipeline_run: str, experiment: str = "amber") -> None:
    """As an exit handler, end an MLflow run that is still open, as it is after a pod was killed."""
    from amber_lib.cli.pod import pod
    from amber_lib.jobs import pods

    with pod(tracking_uri, experiment, pipeline_run) as tracking:
        pods.end(tracking, status.state)
