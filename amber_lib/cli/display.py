"""Progress bars and the closing table. Names are always `Text`, so that `[red]` in one is not taken for markup."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import rich.progress
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from amber_lib.artifacts.manifest import read_json
from amber_lib.artifacts.summary import COMPARISON, SELECTED, SUMMARY
from amber_lib.errors import quote_names
from amber_lib.jobs.reselection.outcome import NOT_TEST_SCORES, Check
from amber_lib.metrics.task import LABELS, format_number
from amber_lib.progress import Progress, ProgressFactory
from amber_lib.storage.mirror import Location, open_mirror

SHOWN_FEATURES = 10


@contextmanager
def progress_bars() -> Iterator[ProgressFactory]:
    """Bars on a terminal; in a log, a line as each piece of work starts."""
    console = Console(stderr=True)
    columns = "{task.description}", rich.progress.BarColumn(), rich.progress.TimeElapsedColumn()
    with rich.progress.Progress(
        *columns, console=console, disable=not console.is_terminal, refresh_per_second=4
    ) as bars:

        def progress_factory(label: str) -> Progress:
            if not console.is_terminal:
                console.print(f"{label} ...")
            task = bars.add_task(label, total=None)
            return lambda share: bars.update(task, total=1, completed=share)

        yield progress_factory


def show_result(location: Location) -> bool:
    """Show a run or a comparison, and say whether all of it worked."""
    with open_mirror(location) as mirror:
        summary = read_json(mirror.path / SUMMARY)
        (_show_comparison if "failed" in summary else _show_run)(mirror.path, str(location).rstrip("/"), summary)
    return not summary.get("failed")


def show_history(checks: list[Check]) -> None:
    for check in checks:
        say(f"{check.time}  {check.headline()}", "bold red" if check.action == "refused" else "bold")
        for line in check.details():
            say(f"    {line}")
    if any(check.scores for check in checks):
        say(NOT_TEST_SCORES)


def say(text: str, style: str = "") -> None:
    Console(highlight=False).print(_plain(text), style=style, soft_wrap=True)


def _show_comparison(folder: Path, location: str, summary: dict[str, Any]) -> None:
    say("")
    say(
        f"{summary['n_features']:,} of {summary['n_features_total']:,} features by each method ({summary['task']}).",
        "bold",
    )
    table = _table("method", f"test {LABELS[summary['metric']]}", "against the best", "seconds to rank")
    table.columns[0].justify = table.columns[2].justify = "left"
    for place, (method, score) in enumerate(summary["test_score"].items()):
        standing = "best" if not place else "within noise" if method in summary["within_noise"] else "behind"
        table.add_row(method, format_number(score), standing, f"{summary['seconds'][method]:.2f}")
    table.add_row("all features", format_number(summary["test_score_all_features"]))
    Console().print(table)
    for name, error in summary["failed"].items():
        say(f"{name} failed: {error}", "red")
    say(f"Saved in {location}: {COMPARISON} has the scores, report/report.html the curves. `amber ui` opens MLflow.")


def _show_run(folder: Path, location: str, summary: dict[str, Any]) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    kept, total = summary["n_features"], summary["n_features_total"]
    console.print()
    about = f"{summary['task']}, {summary['rows']['train']:,} training rows, on the {summary.get('device') or 'CPU'}"
    say(f"Kept {kept:,} of {total:,} features ({about}).", "bold")
    console.print(_features(pd.read_parquet(folder / "ranking" / "ranking.parquet"), kept))
    if "test_score" in summary:
        console.print(_scores(read_json(folder / "report" / "scores.json"), summary))
    if summary.get("at_chance"):
        say("The test score is at chance: these features predict no better than a constant answer.", "bold yellow")
    for reason in dict.fromkeys(summary["excluded"].values()):
        say(f"Left out, {reason}: {quote_names([name for name, why in summary['excluded'].items() if why == reason])}.")
    if summary["constant"]:
        say(f"Constant or empty, so ranked last: {quote_names(summary['constant'])}.")
    for note in summary["notes"]:
        say(note, "yellow")
    page = ", and report/report.html explains them" if "test_score" in summary else ""
    say(f"Saved in {location}: {SELECTED} lists the features{page}. `amber ui` opens MLflow.")


def _features(ranking: pd.DataFrame, kept: int) -> Table:
    scores = [name for name in ("val_accuracy", "val_balanced_accuracy", "val_roc_auc", "val_r2") if name in ranking]
    scores = list(dict.fromkeys([scores[0], scores[-1]]))
    repeated = bool((ranking["chosen_share"] % 1 > 0).any())
    headers = [f"val. {LABELS[name.removeprefix('val_')]}" for name in scores] + ["chosen by"] * repeated
    table = _table("rank", "feature", *headers)
    table.columns[1].justify = "left"
    shown = range(kept) if kept <= SHOWN_FEATURES + 2 else [*range(SHOWN_FEATURES), None, kept - 1]
    for at in shown:
        if at is None:
            table.add_row("...")
            continue
        row = ranking.iloc[at]
        numbers = [f"{row[name]:.4f}" for name in scores] + [f"{row['chosen_share']:.0%} of seeds"] * repeated
        table.add_row(str(at + 1), _plain(row["feature"]), *numbers)
    return table


def _scores(scores: dict[str, Any], summary: dict[str, Any]) -> Table:
    kept, total = summary["n_features"], summary["n_features_total"]
    table = _table(
        f"{summary['rows']['test']:,} test rows", f"{kept:,} kept", "95% interval", f"all {total:,}", "constant answer"
    )
    table.columns[0].justify = "left"
    for name, label in LABELS.items():
        if name in scores["selected"]:
            selected, everything, constant = (
                format_number(scores[model][name]) for model in ("selected", "all_features", "constant")
            )
            table.add_row(
                label,
                selected,
                " to ".join(map(format_number, scores["intervals"].get(name, []))),
                everything,
                constant,
            )
    return table


def _table(*headers: str) -> Table:
    return Table(*(Column(header, justify="right", overflow="fold") for header in headers), box=box.SIMPLE_HEAD)


def _plain(text: str) -> Text:
    """Without the control characters that could steer a terminal."""
    return Text("".join(character if character.isprintable() else " " for character in text))
