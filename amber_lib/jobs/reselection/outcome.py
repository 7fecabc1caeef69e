"""What a re-selection or a rollback did, as it is printed, logged and kept in the store's history."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from amber_lib.errors import quote_names
from amber_lib.metrics.task import LABELS, format_number

Action = Literal["published", "kept", "skipped", "refused", "rolled back"]
IN_SERVICE, RETRAINED, NEW = "in_service", "retrained", "new"  # the three models that a re-selection scores
NOT_TEST_SCORES = "The held-out rows decide what is published, so these are not unbiased test scores."


class Outcome(BaseModel):
    """`before` and `version` are the versions in service before and afterwards, if there are any.

    `scores` has the held-out scores of each model, and `winner` names the one that serves afterwards. `came` and
    `went` set the published selection against the one before or, if nothing was published, the new selection.
    """

    model_config = ConfigDict(ser_json_inf_nan="constants")

    action: Action
    version: int | None
    reason: str
    before: int | None = None
    came: list[str] = []
    went: list[str] = []
    scores: dict[str, dict[str, float]] = {}
    winner: str | None = None
    drifted: list[str] = []
    notes: list[str] = []
    can_force: bool = True
    dry_run: bool = False

    def metrics(self) -> dict[str, float]:
        """The scores under their names in MLflow and Kubeflow."""
        return {
            f"comparison_{model}_{name}": value
            for model, scores in self.scores.items()
            for name, value in scores.items()
        }

    def lines(self) -> list[str]:
        """All of it, for a person to read."""
        lines = [self.headline(), *self.details()]
        if self.scores:
            lines.append(NOT_TEST_SCORES)
        if self.action == "refused" and self.can_force:
            lines.append("Mend the data, or add --force to publish anyway.")
        if self.dry_run:
            lines.append("This was a dry run, so nothing was written.")
        return lines

    def headline(self) -> str:
        """One sentence with the action, the version and the reason."""
        done, planned = {
            "published": ("Published", "Would publish"),
            "kept": ("Kept", "Would keep"),
            "skipped": ("Skipped, and kept", "Would skip, and keep"),
            "refused": ("Refused the new data, and kept", "Would refuse the new data, and keep"),
            "rolled back": ("Rolled back to", "Would roll back to"),
        }[self.action]
        version = "the store empty" if self.version is None else f"version {self.version}"
        return f"{planned if self.dry_run else done} {version}: {self.reason}."

    def details(self) -> list[str]:
        """The columns that came, went and drifted, the notes, and each model's scores."""
        changed = self.action in ("published", "rolled back") and not self.dry_run
        labels = ("Came", "Went", "Drifted") if changed else ("Would come", "Would go", "Drifted")
        columns = zip(labels, (self.came, self.went, self.drifted), strict=True)
        lines = [f"{label}: {quote_names(names, 50)}." for label, names in columns if names]
        lines += [f"Note: {note}" for note in self.notes]
        for model, scores in self.scores.items():
            figures = ", ".join(
                f"{label} {format_number(scores[name])}" for name, label in LABELS.items() if name in scores
            )
            serves = ""
            if model == self.winner:
                serves = " (would serve)" if self.dry_run else " (serves)"
            lines.append(f"{self.model_label(model)}{serves}: {figures}.")
        return lines

    def model_label(self, model: str) -> str:
        """What a person calls one of the three models."""
        return {
            IN_SERVICE: f"Version {self.before} as stored",
            RETRAINED: f"The columns of version {self.before}, retrained",
            NEW: "The new selection",
        }[model]


class Check(Outcome):
    """An entry of the store's history. `key` is a hash of the data and the settings; `rows` are the labelled ones."""

    time: str
    key: str | None = None
    rows: int | None = None


def changes(before: list[str], after: list[str]) -> tuple[list[str], list[str]]:
    """The names that came, and those that went."""
    return [name for name in after if name not in before], [name for name in before if name not in after]
