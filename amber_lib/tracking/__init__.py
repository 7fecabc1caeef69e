"""Logging to MLflow, and the model that it serves. No other package imports MLflow."""
