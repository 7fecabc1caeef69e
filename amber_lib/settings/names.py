"""The methods and the models that a setting can name."""

AMBERS = ("amber", "amber-paper", "amber-relevance", "amber-retrain")
# Each of the other methods, with its module in `amber_lib.selection.baselines`.
BASELINES = {
    **dict.fromkeys(("fisher", "cmim"), "filters"),
    **dict.fromkeys(("rfs", "pca", "lda", "rfe"), "linear"),
    **dict.fromkeys(("fqi", "permutation"), "sensitivity"),
    **dict.fromkeys(("genetic", "annealing"), "search"),
    **dict.fromkeys(("aefs", "tsfs"), "autoencoders"),
}
METHODS = (*AMBERS, *BASELINES)
METHOD_SETS = {"all": METHODS, "paper": ("amber", "fisher", "cmim", "rfs", "fqi")}
WITH_RANKER = (*AMBERS, "fqi", "permutation")
MODELS = ("mlp-512-512", "mlp-512", "mlp-16-8-6", "cnn", "cldnn", "resnet", "cnn-small", "cldnn-small", "resnet-small")
CLASSIFICATION_ONLY = ("fisher", "lda")
CMIM_INPUTS = 20_000  # it keeps a number for every pair
