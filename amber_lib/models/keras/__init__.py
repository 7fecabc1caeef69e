"""Any Keras model, built in or the user's, as a ranker or a final model."""
