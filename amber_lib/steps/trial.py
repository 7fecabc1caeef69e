"""A comparison's trial of one method with one seed: rank, then train and test a final model at each count."""

import logging
from dataclasses import replace

from amber_lib.artifacts.comparison import Trial, TrialDirectory
from amber_lib.artifacts.dataset import DatasetDirectory
from amber_lib.artifacts.ranking import score_curve
from amber_lib.progress import split_progress
from amber_lib.settings import Settings
from amber_lib.settings.names import CLASSIFICATION_ONLY, METHOD_SETS, WITH_RANKER
from amber_lib.steps import eliminate, train_final, train_ranker
from amber_lib.steps.counts import compared_counts
from amber_lib.steps.step import Step, StepContext

logger = logging.getLogger(__name__)


def trial_names(dataset: DatasetDirectory) -> list[str]:
    """A name such as `cmim.0` for each method and seed. A named set leaves out the methods that do not fit the task."""
    settings = dataset.settings
    methods = settings.chosen_methods()
    if isinstance(settings.methods, str):
        methods = list(METHOD_SETS[settings.methods])
        if dataset.metadata.target.task_name == "regression":
            methods = [name for name in methods if name not in CLASSIFICATION_ONLY]
    return [f"{method}.{settings.seed + repeat}" for method in methods for repeat in range(settings.repeats)]


def trial(context: StepContext, out: TrialDirectory) -> None:
    """Write the trial's results or, so that the other trials go on, the error that it raised."""
    method, _, seed = str(context.share.trial).partition(".")
    result = Trial(method=method, seed=int(seed))
    try:
        result.seconds, result.notes = _rank_and_test(replace(context, settings=_trial_settings(context, result)), out)
    except Exception as error:
        logger.debug("%s failed", context.share.trial, exc_info=True)
        result.error = f"{type(error).__name__}: {error}"[:500]
    out.write_trial(result)


def _trial_settings(context: StepContext, trial: Trial) -> Settings:
    chosen, _ = compared_counts(context.dataset)
    own = {"method": trial.method, "seed": trial.seed, "repeats": 1, "keep": chosen, "stop_after": None}
    if trial.method not in WITH_RANKER:
        own["ranker"] = None
    return context.settings.model_copy(update=own)


def _rank_and_test(context: StepContext, out: TrialDirectory) -> tuple[float, list[str]]:
    """Returns the seconds that the method took to rank, and its notes."""
    from amber_lib.metrics.scoring import all_scores
    from amber_lib.models.final import check_final_model, final_model
    from amber_lib.selection.runner import SelectionRunner

    dataset, settings, trust = context.dataset, context.settings, context.trust
    data, (chosen, counts) = dataset.read(), compared_counts(dataset)
    encoding, task = data.metadata.encoding, data.metadata.target.task
    ranking_progress, *count_progress = (progress for _, progress in split_progress(context.progress, [0, *counts]))
    check_final_model(data, settings, trust)
    ranked_data = dataset.read(bounded=False) if settings.ranker_is_keras_model else data
    selection, seconds = SelectionRunner(ranked_data, settings, trust).timed_select(ranking_progress)

    order = encoding.feature_numbers(selection.ranking["feature"])
    test = dataset.read_test_rows()  # only now, when nothing is left to choose
    outputs = {}
    for count, progress in zip(counts, count_progress, strict=True):
        inputs = encoding.inputs_of(order[:count])
        key = ("test outputs", settings.seed, inputs.tobytes())  # methods often agree, and always on all features
        if key not in context.cache:
            model = final_model(data, settings, trust, inputs, count).model
            context.cache[key] = test.map_batches(model.predict, inputs)
        outputs[count] = context.cache[key]
        progress(1)
    scores = {count: all_scores(task, outputs[count], test) for count in counts}
    out.write_results(selection.ranking, score_curve(selection.ranking, scores), outputs[chosen])
    return seconds, selection.notes


STEP = Step(
    label="Try one method",
    inputs=(DatasetDirectory,),
    output=TrialDirectory,
    run=trial,
    settings=(*train_ranker.STEP.settings, *eliminate.STEP.settings, *train_final.STEP.settings),
    jobs=(),
    trains=True,
)
