"""Each benchmark prints its figures as JSON lines."""

import click

from benchmarks import commands, costs, defaults, evidence, field, methods, mixed, rankers, rules, scale, speed

main = click.Group(
    help="Measure AMBER. FOLDER holds the tables that docs/benchmarks.md lists.",
    commands=[
        commands.runs,
        commands.width,
        costs.costs,
        defaults.auto,
        defaults.others,
        evidence.evidence,
        field.field,
        methods.paper,
        methods.baselines,
        mixed.mixed,
        rankers.cnn,
        rankers.signals,
        rankers.gpu,
        rules.rules,
        scale.scale,
        speed.speed,
    ],
)
if __name__ == "__main__":
    main()
