"""The pipelines, as wiring only. Run `python -m pipelines --help` in a checkout."""
