"""`--help` with the few common options first, and the rest in sections."""

import click

COMMON = "Common options"
SECTIONS = {
    COMMON: (
        *("target", "keep", "methods", "ignore", "always_keep"),
        *("store", "cron", "work", "out", "overwrite", "from_run", "force", "dry_run", "config"),
    ),
    "The target and the split": (
        "task",
        "split_column",
        "group_column",
        "time_column",
        "weight_column",
        "independent_rows",
        "seed",
    ),
    "Reading the file": ("no_header", "sheet", "encoding", "decimal", "date_order", "missing", "categorical", "snr"),
    "The ranking and the count": (
        *("method", "repeats", "tolerance", "feature_groups", "stop_after", "step", "score_rows", "autoencoder"),
    ),
    "Costs": ("costs", "budget"),
    "Models": ("final_model", "counts", "ranker", "overfit_epochs", "input_shape", "group_axis", "device"),
    "MLflow": ("tracking_uri", "experiment", "artifact_location"),
}
OTHER = "Other options"


def options_by_section(command: click.Command, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
    """Each section that has options, with the flags and the help text of each."""
    options = [param for param in command.get_params(ctx) if isinstance(param, click.Option)]
    records = {str(option.name): record for option in options if (record := option.get_help_record(ctx))}
    sections = {title: [records.pop(name) for name in names if name in records] for title, names in SECTIONS.items()}
    sections[OTHER] = list(records.values())
    return {title: rows for title, rows in sections.items() if rows}


class SectionedCommand(click.Command):
    """A command whose help lists its options in sections."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write each section under its title."""
        for title, rows in options_by_section(self, ctx).items():
            with formatter.section(title):
                formatter.write_dl(rows)
