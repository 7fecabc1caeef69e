"""The rankers and the final models, and their training."""
