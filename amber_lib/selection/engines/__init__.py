"""The engines that score features and choose which to remove in a round of the elimination."""
