"""Losses, scores and their standard errors."""
