"""The components that only a comparison has."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Output


def share_trials(dataset: Input[Dataset]) -> list:
    """A name for each method and seed."""
    from pathlib import Path

    from amber_lib.jobs.compare import trial_names

    return trial_names(Path(dataset.path))


def trial(dataset: Input[Dataset], name: str, result: Output[Artifact]) -> None:
    """Rank with one method and seed, and test final models. A failure is part of the result, so the others go on."""
    from pathlib import Path

    from amber_lib.steps import trial as step

    step.trial(Path(dataset.path), name, Path(result.path))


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
    from pathlib import Path

    from amber_lib.jobs import pods

    with pods.pod(tracking_uri, experiment) as tracking:
        pods.conclude(dataset.path, [result.path for result in trials], report.path, out, tracking)
    shutil.copy(Path(report.path, "report.html"), page.path)
