"""Which steps gain from a GPU. With the default models, a step ends before a GPU node has started."""

from amber_lib.settings import Settings
from amber_lib.settings.names import METHOD_SETS, MODELS
from amber_lib.settings.values import is_model_file
from amber_lib.steps import all_steps

# They remove one feature in a round, and score every other one on all the rows.
SLOW_METHODS = {"amber-paper", "amber-relevance", "amber-retrain"}
ESTIMATOR_PACKAGES = {"sklearn", "lightgbm", "xgboost", "catboost"}


def training_steps() -> set[str]:
    """The names of the steps that can use a GPU at all."""
    return {name for name, step in all_steps().items() if step.trains}


def steps_that_gain(settings: Settings) -> set[str]:
    """The names of the steps that are worth a GPU with these settings."""
    if settings.device != "auto":
        return training_steps() if settings.device == "gpu" else set()
    methods = METHOD_SETS[settings.methods] if isinstance(settings.methods, str) else settings.chosen_methods()
    steps = set()
    if settings.ranker is not None:
        steps |= {"train_ranker", "eliminate"}
    if SLOW_METHODS.intersection(methods):
        steps.add("eliminate")
    if _is_network(settings.final_model):
        steps.add("train_final")
    if steps:
        steps.add("trial")  # a comparison's trial does the work of all three
    return steps


def _is_network(final_model: str | None) -> bool:
    """A user's own function counts as one, since only the image can import it."""
    if is_model_file(final_model) or final_model in MODELS:
        return True
    module, is_function, _ = str(final_model).partition(":")
    return bool(is_function) and module.partition(".")[0] not in ESTIMATOR_PACKAGES
