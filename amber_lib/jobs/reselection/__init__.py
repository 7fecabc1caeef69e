"""Selecting again on new data, and publishing the result only if it earns the change."""
