"""AMBER's own dense networks: plain lists of weights with a compiled training loop, which is faster than Keras's."""
