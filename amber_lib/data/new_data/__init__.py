"""Reads new data as the training data was read, and checks it against that data."""
