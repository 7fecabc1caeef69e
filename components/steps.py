"""The five steps."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output


def ingest(
    settings: str,
    tracking_uri: str,
    dataset: Output[Dataset],
    outcome: Output[Artifact],
    experiment: str = "amber",
    artifact_location: str = "",
    pipeline_run: str = "",
    store: str = "",
    out: str = "",
    on_cluster: bool = True,
    force: bool = False,
    data_fingerprint: str = "",
) -> bool:
    """Read, split and normalise a table, and begin an MLflow run.

    Args:
        settings: JSON with `data`, `target` and any other setting of `amber run`.
        tracking_uri: The MLflow server.
        dataset: Normalised train, validation and test Parquet.
        outcome: Why a re-selection ends here, if it does, for `fail_if_refused`.
        experiment: The MLflow experiment.
        artifact_location: Where a new experiment keeps its artifacts.
        pipeline_run: The id by which `end_run` finds the MLflow run.
        store: Makes this the start of a re-selection. The result is then false if the data is unchanged or refused.
        out: A run folder to check now, which `save` writes later.
        on_cluster: Refuse addresses that would die with the pod.
        force: Let a re-selection publish what it would refuse.
        data_fingerprint: The data's hash, if the caller has just computed it.
    """
    from pathlib import Path

    from amber_lib.cli.pod import pod
    from amber_lib.jobs import pods
    from amber_lib.settings import Settings
    from amber_lib.steps.request import Request

    with pod(tracking_uri, experiment, pipeline_run, artifact_location) as tracking:
        parsed = Settings.from_json(settings)
        if on_cluster:
            pods.check_for_cluster(tracking, store, out)
        Path(dataset.path).mkdir(parents=True, exist_ok=True)
        request = Request.of(parsed, data_fingerprint=data_fingerprint or None)
        decided = pods.begin(request, dataset.path, tracking, store, out=out, force=force, overwrite=True)
    pods.report_outcome(decided, outcome.path)
    return decided is None


def train_ranker(
    dataset: Input[Dataset], tracking_uri: str, ranker: Output[Model], experiment: str = "amber", part: str = ""
) -> None:
    """Train the ranker on all features. With a `part` such as 2/3, do only that share of the repeats."""
    from amber_lib.cli.pod import pod
    from amber_lib.jobs.pods import run_step
    from amber_lib.steps.step import Share

    with pod(tracking_uri, experiment) as tracking:
        run_step("train_ranker", [dataset.path], ranker.path, tracking, share=Share(part or None))


def eliminate(
    dataset: Input[Dataset],
    ranker: Input[Model],
    tracking_uri: str,
    ranking: Output[Artifact],
    experiment: str = "amber",
    part: str = "",
) -> None:
    """Rank every feature and choose the count. With a `part`, only rank its repeats, for `merge_rankings`."""
    from amber_lib.cli.pod import pod
    from amber_lib.jobs.pods import checkpoints, run_step
    from amber_lib.steps.step import Share

    with pod(tracking_uri, experiment) as tracking:
        kept = checkpoints(dataset.uri, part or "all")
        run_step(
            "eliminate",
            [dataset.path, ranker.path],
            ranking.path,
            tracking,
            share=Share(part or None),
            checkpoints=kept,
        )


def train_final(
    dataset: Input[Dataset],
    ranking: Input[Artifact],
    tracking_uri: str,
    model: Output[Model],
    experiment: str = "amber",
    part: str = "",
) -> None:
    """Train the final models. With a `part`, do only that share of the counts, for `gather_models`."""
    from amber_lib.cli.pod import pod
    from amber_lib.jobs.pods import run_step
    from amber_lib.steps.step import Share

    with pod(tracking_uri, experiment) as tracking:
        run_step("train_final", [dataset.path, ranking.path], model.path, tracking, share=Share(part or None))


def evaluate(
    dataset: Input[Dataset],
    ranking: Input[Artifact],
    model: Input[Model],
    tracking_uri: str,
    report: Output[Artifact],
    metrics: Output[Metrics],
    page: Output[HTML],
    experiment: str = "amber",
    finish: bool = True,
) -> None:
    """Score the test rows. The Kubeflow UI shows `metrics`, and `page` with the score at every feature count.

    Without `finish`, the MLflow run stays open for a later step to end.
    """
    import shutil

    from amber_lib.artifacts.report import ReportDirectory
    from amber_lib.cli.pod import pod
    from amber_lib.jobs.pods import run_step

    with pod(tracking_uri, experiment) as tracking:
        run_step("evaluate", [dataset.path, ranking.path, model.path], report.path, tracking, finish=finish)
    written = ReportDirectory(report.path)
    shutil.copy(written.page_path, page.path)
    for name, value in written.scores.headline_metrics().items():
        metrics.log_metric(name, value)
