"""The five steps. Each is a plain function that reads the directories of earlier steps and writes one of its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    """`name` is also the step's module and function; `inputs` are the directories that it takes, in order."""

    name: str
    inputs: tuple[str, ...]
    output: str
    label: str


STEPS = {
    step.name: step
    for step in (
        Step("ingest", (), "dataset", "Read and normalise the table"),
        Step("train_ranker", ("dataset",), "ranker", "Train the ranker"),
        Step("eliminate", ("dataset", "ranker"), "ranking", "Eliminate features"),
        Step("train_final", ("dataset", "ranking"), "model", "Train the final models"),
        Step("evaluate", ("dataset", "ranking", "model"), "report", "Score the test rows"),
    )
}
# A re-selection ends with this in place of `evaluate`.
PUBLISH = Step("publish", ("dataset", "ranker", "ranking", "model"), "", "Compare and publish")
REFUSED_STATUS = 3  # the exit status when a re-selection refuses the new data
UNCHANGED_STATUS = 99  # ingest's exit status when a re-selection has nothing to do
