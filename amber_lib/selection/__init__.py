"""Backward elimination: one loop, the engines that score features for it, and the choice of a count."""
