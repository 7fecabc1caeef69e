"""The figures in docs/benchmarks.md. Run `python -m benchmarks --help` in a checkout."""
