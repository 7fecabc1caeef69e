"""The rankers and the final models, and their training.

`spec` says which model a setting means. `mlp` holds AMBER's own dense networks, `keras` any Keras model, and
`estimator` any scikit-learn one; `net` has the interfaces that they share. Only `backend` knows TensorFlow or JAX.
"""
