"""What a re-selection did."""

from dataclasses import dataclass, field
from typing import Literal

from amber_lib.errors import listed


@dataclass(frozen=True)
class Outcome:
    """`version` is the one in service afterwards. `came` and `went` set the new selection against the one before."""

    action: Literal["published", "kept", "skipped", "refused", "rolled back"]
    version: int
    reason: str
    came: list[str] = field(default_factory=list)
    went: list[str] = field(default_factory=list)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def metrics(self) -> dict[str, float]:
        return {
            f"comparison_{which}_{name}": value
            for which, scores in self.scores.items()
            for name, value in scores.items()
        }

    def lines(self) -> list[str]:
        start = {
            "published": "Published",
            "kept": "Kept",
            "refused": "Refused the new data, and kept",
            "skipped": "Skipped, and kept",
            "rolled back": "Rolled back to",
        }
        lines = [f"{start[self.action]} version {self.version}: {self.reason}."]
        changed = self.action != "kept"
        for label, names in (
            ("Came" if changed else "Would come", self.came),
            ("Went" if changed else "Would go", self.went),
        ):
            lines += [f"{label}: {listed(names, 50)}."] * bool(names)
        lines += [f"Note: {note}" for note in self.notes]
        for which, scores in self.scores.items():
            figures = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
            lines.append(f"Comparison, {which.replace('_', ' ')}: {figures}.")
        return lines + ["The held-out rows decide what is published, so these are not unbiased test scores."] * bool(
            self.scores
        )
