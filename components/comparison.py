"""The components that only a comparison has."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Output


def share_trials(dataset: Input[Dataset]) -> list:
    """A name for each method and seed."""

    from amber_lib.artifacts.dataset import DatasetDirectory
    from amber_lib.steps.trial import trial_names

    return trial_names(DatasetDirectory(dataset.path))


def trial(dataset: Input[Dataset], name: str, result: Output[Artifact]) -> None:
    """Rank with one method and seed, and test final models. A failure is part of the result, so the others go on."""

    from amber_lib.cli.pod import pod
    from amber_lib.jobs.pods import run_step
    from amber_lib.steps.step import Share

    with pod("", ""):
        run_step("trial", [dataset.path], result.path, None, share=Share(trial=name), overwrite=True)


def conclude(
    dataset: Input[Dataset],
    trials: Input[list[Artifact]],
    tracking_uri: str,
    report: Output[Artifact],
    page: Output[HTML],
    experiment: str = "amber",
    out: str = "",
) -> None:
    """Set the trials side by side, log a child run for each method, and write the folder to `out` if there is one."""
    import shutil

    from amber_lib.artifacts.comparison import ComparisonDirectory
    from amber_lib.cli.pod import pod
    from amber_lib.jobs import pods

    with pod(tracking_uri, experiment) as tracking:
        pods.conclude_comparison(dataset.path, [result.path for result in trials], report.path, out, tracking)
    shutil.copy(ComparisonDirectory(report.path).page_path, page.path)
