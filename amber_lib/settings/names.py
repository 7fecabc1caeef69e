"""The methods and the models that a setting can name."""

AMBERS = ("amber", "amber-paper", "amber-relevance", "amber-retrain")
# Each baseline method, with its module in `amber_lib.selection.baselines`.
BASELINES = {
    "fisher": "filters",
    "cmim": "filters",
    "rfs": "linear",
    "pca": "linear",
    "lda": "linear",
    "rfe": "linear",
    "fqi": "sensitivity",
    "permutation": "sensitivity",
    "genetic": "search",
    "annealing": "search",
    "aefs": "autoencoders",
    "tsfs": "autoencoders",
}
METHODS = (*AMBERS, *BASELINES)
METHOD_SETS = {"all": METHODS, "paper": ("amber", "fisher", "cmim", "rfs", "fqi")}
WITH_RANKER = (*AMBERS, "fqi", "permutation")
CLASSIFICATION_ONLY = ("fisher", "lda")
# `rfs` chooses its penalty by how well the best `keep` features predict; the searches look for a subset of that size.
ORDER_DEPENDS_ON_COUNT = ("rfs", "genetic", "annealing")
CMIM_INPUTS = 20_000  # the most that `cmim` takes, since it keeps a number for every pair

TABLE_IN_MEMORY = "table"  # its name in folders and reports

MODELS = ("mlp-512-512", "mlp-512", "mlp-16-8-6", "cnn", "cldnn", "resnet", "cnn-small", "cldnn-small", "resnet-small")
