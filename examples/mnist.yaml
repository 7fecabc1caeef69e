# The paper's MNIST experiment. Keras keeps the file at ~/.keras/datasets/mnist.npz, with its shape and its split.
#   amber run mnist.npz --config examples/mnist.yaml
target: y
keep: 10%
ranker: cnn
final_model: mlp-512-512
