"""Progress bars and the closing table. Names are always `Text`, so that `[red]` in one is not taken for markup."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
import rich.progress
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from amber_lib.artifacts.comparison import Comparison, ComparisonDirectory
from amber_lib.artifacts.mirror import open_results
from amber_lib.artifacts.report import HeldOutScores, ReportDirectory
from amber_lib.artifacts.run_folder import COMPARISON, SELECTED, RunFolder
from amber_lib.errors import quote_names
from amber_lib.jobs.reselection.outcome import NOT_TEST_SCORES, Check
from amber_lib.metrics.task import LABELS, format_number
from amber_lib.progress import Progress, ProgressFactory
from amber_lib.selection.result import with_total_cost
from amber_lib.settings.engine import ENGINE
from amber_lib.storage import Location

SHOWN_FEATURES = 10
EVIDENCE_FORMATS: dict[str, Callable[[float], str]] = {
    "q_value": lambda q: "<0.001" if q < 0.001 else f"{q:.3f}",
    "stability": "{:.0%}".format,
}


@contextmanager
def progress_bars() -> Iterator[ProgressFactory]:
    """Bars on a terminal; in a log, a line as each piece of work starts."""
    console = Console(stderr=True)
    columns = "{task.description}", rich.progress.BarColumn(), rich.progress.TimeElapsedColumn()
    with rich.progress.Progress(
        *columns, console=console, disable=not console.is_terminal, refresh_per_second=4
    ) as bars:

        def start(label: str) -> Progress:
            if not console.is_terminal:
                console.print(f"{label} ...")
            task = bars.add_task(label, total=None)
            return lambda share: bars.update(task, total=1, completed=share)

        yield start


def show_result(location: Location) -> bool:
    """Show a run or a comparison. Returns False if one of the compared methods failed."""
    with open_results(location) as folder:
        name = str(location).rstrip("/")
        if folder.has(ComparisonDirectory):
            comparison = folder.comparison.summary
            _show_comparison(comparison, name)
            return not comparison.failed
        _show_run(folder, name)
        return True


def show_history(checks: list[Check]) -> None:
    """Show each check of a store: a line with its time and outcome, and its details below."""
    for check in checks:
        _say(f"{check.time}  {check.headline()}", "bold red" if check.action == "refused" else "bold")
        for line in check.details():
            _say(f"    {line}")
    if any(check.scores for check in checks):
        _say(NOT_TEST_SCORES)


def _say(text: str, style: str = "") -> None:
    Console(highlight=False).print(_plain(text), style=style, soft_wrap=True)


def _show_comparison(summary: Comparison, location: str) -> None:
    _say("")
    _say(f"{summary.n_features:,} of {summary.n_features_total:,} features by each method ({summary.task}).", "bold")
    table = _table("method", f"test {LABELS[summary.metric]}", "against the best", "seconds to rank")
    table.columns[0].justify = table.columns[2].justify = "left"
    for method, score in summary.test_score.items():
        table.add_row(method, format_number(score), summary.verdict(method), f"{summary.seconds[method]:.2f}")
    table.add_row("all features", format_number(summary.test_score_all_features))
    Console().print(table)
    _say(summary.conclusion())
    for name, error in summary.failed.items():
        _say(f"{name} failed: {error}", "red")
    _say(f"Saved in {location}: {COMPARISON} has the scores, report/report.html the curves. `amber ui` opens MLflow.")


def _show_run(folder: RunFolder, location: str) -> None:
    console, summary = Console(highlight=False, markup=False, emoji=False), folder.read_summary()
    kept, total, is_tested = summary["n_features"], summary["n_features_total"], folder.has(ReportDirectory)
    console.print()
    about = f"{summary['task']}, {summary['rows']['train']:,} training rows, on the {summary.get('device') or 'CPU'}"
    price = f", at a cost of {summary['cost']:,.12g}" if summary.get("cost") else ""
    _say(f"Kept {kept:,} of {total:,} features{price} ({about}).", "bold")
    console.print(_feature_table(folder.ranking.read_table(), kept))
    if (confirmed := summary.get("confirmed")) is not None:
        rate, listed = ENGINE.evidence.false_discovery_rate, f": {quote_names(confirmed)}" if confirmed else ""
        _say(f"Confirmed {len(confirmed):,} of {kept:,} at a false discovery rate of {rate:.0%}{listed}.")
    if is_tested:
        console.print(_score_table(folder.report.scores, summary))
    if summary.get("at_chance"):
        score = "test" if is_tested else "validation"
        _say(f"The {score} score is at chance: these features predict no better than a constant answer.", "bold yellow")
    for reason in dict.fromkeys(summary["excluded"].values()):
        names = [name for name, why in summary["excluded"].items() if why == reason]
        _say(f"Left out, {reason}: {quote_names(names)}.")
    if summary["constant"]:
        _say(f"Constant or empty, so ranked last: {quote_names(summary['constant'])}.")
    for note in summary["notes"]:
        _say(note, "yellow")
    page = ", and report/report.html explains them" if is_tested else ""
    _say(f"Saved in {location}: {SELECTED} lists the features{page}. `amber ui` opens MLflow.")


def _feature_table(ranking: pd.DataFrame, kept: int) -> Table:
    """The first kept features and the last, each with the validation scores down to it."""
    scores = [name for name in ("val_accuracy", "val_balanced_accuracy", "val_roc_auc", "val_r2") if name in ranking]
    scores = list(dict.fromkeys([scores[0], scores[-1]]))
    evidence = [name for name in EVIDENCE_FORMATS if name in ranking and ranking[name].notna().any()]
    table = _table("rank", "feature", *(f"val. {LABELS[name.removeprefix('val_')]}" for name in scores))
    table.columns[1].justify = "left"
    total_costs = with_total_cost(ranking[[]], ranking).get("cost")
    if total_costs is not None:
        table.add_column("total cost", justify="right", overflow="fold")
    for name in evidence:
        table.add_column(name.replace("_", "-"), justify="right", overflow="fold")

    def add_row(position: int) -> None:
        row = ranking.iloc[position]
        cells = [f"{row[name]:.4f}" for name in scores]
        if total_costs is not None:
            cells.append(f"{total_costs.iloc[position]:,.12g}")
        cells += [EVIDENCE_FORMATS[name](row[name]) for name in evidence]
        table.add_row(str(position + 1), _plain(row["feature"]), *cells)

    is_shortened = kept > SHOWN_FEATURES + 2
    for position in range(SHOWN_FEATURES if is_shortened else kept):
        add_row(position)
    if is_shortened:
        table.add_row("...")
        add_row(kept - 1)
    return table


def _score_table(scores: HeldOutScores, summary: dict[str, Any]) -> Table:
    kept, total = summary["n_features"], summary["n_features_total"]
    table = _table(
        f"{summary['rows']['test']:,} test rows", f"{kept:,} kept", "95% interval", f"all {total:,}", "constant answer"
    )
    table.columns[0].justify = "left"
    for name, label in LABELS.items():
        if name in scores.selected:
            interval = " to ".join(map(format_number, scores.intervals.get(name, [])))
            others = (format_number(scores.all_features[name]), format_number(scores.constant[name]))
            table.add_row(label, format_number(scores.selected[name]), interval, *others)
    return table


def _table(*headers: str) -> Table:
    return Table(*(Column(header, justify="right", overflow="fold") for header in headers), box=box.SIMPLE_HEAD)


def _plain(text: str) -> Text:
    """The text without the control characters that could steer a terminal."""
    return Text("".join(character if character.isprintable() else " " for character in text))
