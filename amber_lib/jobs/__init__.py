"""Whole jobs: a run, a comparison, scoring new data, a re-selection, and the work of a pipeline's pods."""
