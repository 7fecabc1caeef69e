"""A run folder: a directory for each step, and at the top a few files for people and scripts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from amber_lib.artifacts.comparison import SCORES, ComparisonDirectory, TrialDirectory
from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.directory import StepDirectory, another_run, is_empty, other_files
from amber_lib.artifacts.files import as_lines, read_json, write_json, write_text
from amber_lib.artifacts.models import ModelDirectory, RankerDirectory
from amber_lib.artifacts.ranking import RankingDirectory
from amber_lib.artifacts.report import ReportDirectory
from amber_lib.storage.local import LocalStorage

SELECTED, SUMMARY, COMPARISON = "selected.txt", "summary.json", SCORES


class RunFolder:
    """Knows the paths below `path`. It keeps its directories, so that their records are parsed only once."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._directories: dict[type, Any] = {}

    def directory[Directory: StepDirectory](self, kind: type[Directory]) -> Directory:
        """The folder's directory of this kind, which need not exist yet."""
        directory: Directory = self._directories.setdefault(kind, kind(self.path / kind.NAME))
        return directory

    @property
    def dataset(self) -> DatasetDirectory:
        """The output of the ingest step."""
        return self.directory(DatasetDirectory)

    @property
    def ranker(self) -> RankerDirectory:
        """The output of the train_ranker step."""
        return self.directory(RankerDirectory)

    @property
    def ranking(self) -> RankingDirectory:
        """The output of the eliminate step."""
        return self.directory(RankingDirectory)

    @property
    def model(self) -> ModelDirectory:
        """The output of the train_final step."""
        return self.directory(ModelDirectory)

    @property
    def report(self) -> ReportDirectory:
        """The output of the evaluate step."""
        return self.directory(ReportDirectory)

    @property
    def comparison(self) -> ComparisonDirectory:
        """A comparison's report."""
        return self.directory(ComparisonDirectory)

    def trial(self, name: str) -> TrialDirectory:
        """The directory of a trial such as `cmim.0`."""
        return TrialDirectory(self.path / TrialDirectory.NAME / name)

    def trials(self) -> list[TrialDirectory]:
        """The directories of a comparison's trials, by name."""
        return [TrialDirectory(path) for path in sorted(self.path.glob(f"{TrialDirectory.NAME}/*"))]

    def has(self, kind: type[StepDirectory]) -> bool:
        """Whether the step that writes this kind of directory has finished."""
        manifest = self.directory(kind).manifest
        return manifest is not None and manifest.step == kind.STEP

    def check_writable(self, run: str, kinds: Sequence[type[StepDirectory]], *, overwrite: bool) -> None:
        """Refuse a folder, or one of its directories of these `kinds`, that holds other files or another run."""
        if self.path.exists() and not self.dataset.is_ours and not is_empty(self.path):
            raise other_files(self.path)
        earlier = self.dataset.manifest
        if earlier and earlier.run != run and not overwrite:
            raise another_run(self.path)
        for kind in kinds:
            # Of any step, because a comparison and a run both have a `report/`.
            StepDirectory(self.path / kind.NAME).check_writable(run, overwrite=overwrite)

    def discard_results(self, kinds: Sequence[type[StepDirectory]]) -> None:
        """Delete the files at the top, the trials, and the directories of these `kinds` but the dataset."""
        for name in (SELECTED, SUMMARY, COMPARISON):
            (self.path / name).unlink(missing_ok=True)
        for directory in (*map(self.directory, kinds), *self.trials()):
            if not isinstance(directory, DatasetDirectory):
                directory.remove()
        if is_empty(self.path / TrialDirectory.NAME):
            (self.path / TrialDirectory.NAME).rmdir()

    def read_summary(self) -> dict[str, Any]:
        """The content of `summary.json`."""
        return dict(read_json(self.path / SUMMARY))

    def write_summary(self, kinds: Sequence[type[StepDirectory]]) -> None:
        """Write the files at the top, if there is a ranking or a comparison. `kinds` are the steps to time."""
        if self.has(ComparisonDirectory):
            LocalStorage().upload(self.comparison.scores_path, str(self.path / COMPARISON))
            run_id = self.dataset.require().mlflow_run_id
            write_json(self.path / SUMMARY, self.comparison.summary.model_dump() | {"mlflow_run_id": run_id})
        elif self.has(RankingDirectory):
            write_text(self.path / SELECTED, as_lines(self.ranking.choice.selected))
            write_json(self.path / SUMMARY, self._selection_summary(kinds) | self._test_summary())

    def _selection_summary(self, kinds: Sequence[type[StepDirectory]]) -> dict[str, Any]:
        metadata, choice = self.dataset.metadata, self.ranking.choice
        manifests = {manifest.step: manifest for kind in kinds if (manifest := self.directory(kind).manifest)}
        features = list(metadata.encoding.features)
        return {
            "selected": choice.selected,
            "confirmed": choice.confirmed,
            "n_features": len(choice.selected),
            "n_features_total": len(features),
            "task": metadata.target.task_name,
            "rows": metadata.rows,
            "excluded": metadata.excluded,
            "constant": [features[i] for i in metadata.encoding.constant_features()],
            "cross_validated": choice.cross_validated,
            "cost": choice.cost,
            "at_chance": choice.at_chance,
            "notes": metadata.notes + choice.notes,
            "mlflow_run_id": manifests[DatasetDirectory.STEP].mlflow_run_id,
            "device": manifests[RankingDirectory.STEP].device,
            "seconds": {step: manifest.seconds for step, manifest in manifests.items()},
        }

    def _test_summary(self) -> dict[str, Any]:
        if not self.has(ReportDirectory):
            return {}
        scores = self.report.scores
        return {
            "metric": scores.metric,
            "test_score": scores.selected[scores.metric],
            "test_score_interval": scores.intervals[scores.metric],
            "test_score_all_features": scores.all_features[scores.metric],
            "test_scores": scores.selected,
            "at_chance": scores.at_chance,
        }
