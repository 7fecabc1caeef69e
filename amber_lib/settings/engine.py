"""The tuning constants of the selection engine and its models, in one record: `ENGINE`.

These are not options of a run, and changing one changes results. docs/method.md lists them in a table, which a test
compares with this record. The constants of a published baseline or architecture stay beside its function.

An *input* is one encoded column that a model sees, and a *feature* is a group of inputs that leave together.
"""

from dataclasses import dataclass

from amber_lib.settings.memory import MEMORY


@dataclass(frozen=True)
class RowSettings:
    """Which rows rank the features, and which measure the validation curve."""

    max_training: int = 250_000
    """Most training rows that a selection uses. More would only cost time."""
    cross_validate_below: int = 1000
    """With fewer validation groups, or rows counted as if of balanced classes, folds choose the count."""
    fold_rows: int = 900
    """Of five folds, two are run, and as many more as it takes to validate on so many such rows."""
    rank_on_all_below: int = 500
    """With fewer validation rows, the ranking uses those too."""
    curve_predictions: int = 3_000_000
    """Validation rows times features that the curve may cost."""
    curve_rows: tuple[int, int] = (2000, 30_000)
    """Bounds on the validation rows of the curve."""
    keras_curve_predictions: int = 400_000
    """Validation rows times features with a Keras ranker, where each count costs a whole pass."""
    keras_min_curve_rows: int = 500
    """Fewest validation rows of the curve with a Keras ranker."""


@dataclass(frozen=True)
class RoundSettings:
    """The share of the remaining features that a round removes. A pair is for early rounds, then late ones."""

    late_features: int = 200
    """Rounds are late from this many features down."""
    dense_shares: tuple[float, float] = (0.2, 0.07)
    """Share removed in an early and a late round, with the default ranker."""
    keras_shares: tuple[float, float] = (0.1, 0.1)
    """Those shares with a Keras ranker."""
    curve_only_shares: tuple[float, float] = (0.33, 0.2)
    """Those shares in an elimination that only measures the curve."""
    evidence_shares: tuple[float, float] = (0.5, 0.4)
    """Those shares in an elimination that is run only for the evidence."""
    share_without_autoencoder: float = 0.33
    """Share removed while there are too many inputs for the autoencoder."""


@dataclass(frozen=True)
class AutoencoderSettings:
    """The closed-form autoencoders of the fast engine."""

    max_inputs: int = 1500
    """With more inputs, the inverse costs more than it helps."""
    max_inputs_if_few_rows: int = 500
    """The limit on a table without two rows for each input."""
    rows: int = 10_000
    """Rows from which the covariance is estimated."""
    ridge: float = 0.5
    """Ridge penalty of the linear autoencoder."""
    ridge_per_input_and_row: float = 0.6
    """Times inputs / rows, added to the ridge: from few rows, anything seems to be reconstructed."""
    hinge_max_inputs: int = 64
    """Inputs get hinges from this many down."""
    hinge_rows_per_input: int = 20
    """Rows for each input that hinges need."""
    hinge_ridge: float = 0.05
    """Ridge penalty of the autoencoder with hinges."""
    hinge_quantiles: tuple[float, ...] = (0.1, 0.3, 0.5, 0.7, 0.9)
    """Where the knots of the hinges lie."""
    knot_rows: int = 4096
    """Rows from which the knots are estimated."""


@dataclass(frozen=True)
class ScoreSettings:
    """How the fast engine scores features."""

    min_active_rows: int = 8
    """More rows are scored if the median input differs from its usual value in fewer than this."""
    twin_power: int = 4
    """Exponent of a score's rise when a twin leaves: residual and weights both grow, and both are squared."""
    bend_rows: int = 2048
    """Rows in which the default ranker's errors are searched for a bend that it has missed."""
    bend_standard_errors: float = 5.0
    """Such a bend adds to a feature's score if it is this many standard errors from none."""
    information_rows: int = 5000
    """Rows from which each input's mutual information with the target is estimated."""
    information_max_bins: int = 8
    """Most bins of an input in that estimate."""
    max_information_lead: float = 0.08
    """Cap on a lead over twins in log information, so that it never outweighs the ranker."""


@dataclass(frozen=True)
class ReliabilitySettings:
    """The scaling down of noise inputs, on a table with more inputs than rows."""

    max_rows: int = 2000
    """A longer table is not scaled."""
    strata: int = 10
    """Strata into which the inputs are sorted."""
    min_inputs_per_stratum: int = 50
    """A table with fewer inputs for each stratum is not scaled."""
    floor: float = 0.1
    """Added to a stratum's excess association, so that no input is scaled to zero."""


@dataclass(frozen=True)
class DenseRankerSettings:
    """The default ranker: a network with one hidden layer, which is fine-tuned after each round."""

    hidden_units: tuple[int, int] = (8, 64)
    """Bounds on the hidden units."""
    first_layer_weights: int = 50_000
    """Within those bounds, the units are the largest power of two that keeps the first layer this small."""
    initial_gain: float = 0.3
    """Scale of the first layer's initial weights."""
    learning_rate: float = 0.004
    """AdamW's learning rate."""
    weight_decay: float = 0.1
    """AdamW's weight decay."""
    lasso_units: int = 128
    """The lasso is scaled by the root of the hidden units over this."""
    first_steps: int = 800
    """Steps of the first training."""
    first_steps_if_few_rows: int = 400
    """The same, on a table with more inputs than rows, and in an elimination for the evidence."""
    stages: int = 4
    """Stages of the first training. Each ends on averaged weights, and is a row of the history."""
    tuning_steps: tuple[int, int] = (40, 80)
    """Steps after an early and a late round."""
    late_inputs: int = 200
    """Tuning is late from this many inputs down."""
    narrow_below: tuple[float, float] = (0.7, 0.2)
    """Removed inputs are masked until less than this share is left, then cut out: on TensorFlow, and on JAX."""
    score_rows: int = 2048
    """Rows that score the features in a round."""
    exact_features: int = 24
    """From this many features down, scores are exact and not estimated from gradients."""
    twin_strength: float = 8
    """A twin's score is multiplied by exp(this times its lead in log information)."""


@dataclass(frozen=True)
class KerasRankerSettings:
    """Any Keras model as the fast engine's ranker."""

    learning_rate: float = 0.0007
    """Adam's learning rate in fine-tuning."""
    tuning_share: float = 0.25
    """Fine-tuning steps over all rounds, as a share of the first training's."""
    min_tuning_steps: int = 8
    """Fewest steps after a round."""
    pretrained_rows: int = 2000
    """Validation rows on which a model that arrives trained is scored for its history."""
    score_rows: int = 512
    """Rows that score the features in a round."""
    exact_features: int = 16
    """From this many features down, scores are exact."""
    twin_strength: float = 20
    """Higher than the dense ranker's, since so little tuning cannot unlearn a chance preference."""


@dataclass(frozen=True)
class OptimiserSettings:
    """AdamW with a group lasso, which trains every dense network."""

    betas: tuple[float, float] = (0.9, 0.99)
    """Decay of Adam's first and second moments."""
    batch_size: int = 256
    """Rows in a batch."""
    min_batches: int = 6
    """A small table is cut into this many batches, since the lasso needs the noise between them."""
    min_batch_size: int = 16
    """Fewest rows in such a batch."""
    averaged_share: float = 0.6
    """A stretch of training ends on the mean weights of this last share of its steps."""
    lasso_scale: float = 200.0
    """The lasso is this over the root of the rows."""
    lasso_full_inputs: int = 100
    """With fewer inputs, the lasso falls with their logarithm."""
    max_lasso: float = 3.0
    """Cap on the lasso, for a full batch."""
    min_shrink_factor: float = 0.05
    """An input that the lasso zeroes keeps this share of its last update, which breaks ties."""


@dataclass(frozen=True)
class TrainingSettings:
    """Training with early stopping: final models, Keras rankers, and the networks of the paper's methods."""

    epoch_steps: tuple[int, int] = (25, 400)
    """An epoch is one pass over the rows, within these bounds on its steps."""
    max_epochs: int = 100
    """Most epochs."""
    patience: int = 5
    """Epochs without a gain after which training stops."""
    min_gain: float = 0.005
    """A smaller fall in validation loss, as a share of the first epoch's, is no gain."""
    rate_decay: float = 0.6
    """Factor on the learning rate after each epoch without a gain."""
    validation_rows: tuple[int, int] = (1000, 20_000)
    """Bounds on the validation rows that are scored after an epoch."""
    hidden_units: tuple[int, int] = (256, 64)
    """The two hidden layers of the default network."""
    first_layer_weights: int = 500_000
    """A wide table gets a narrower first layer, with about this many weights."""
    min_first_units: int = 16
    """Fewest units of that layer."""
    initial_gain: float = 0.5
    """Scale of that layer's initial weights."""
    learning_rate: float = 0.006
    """The default network's first learning rate."""
    weight_decay: float = 0.1
    """Its weight decay."""
    lasso_share: float = 0.75
    """The default final model's share of the optimiser's lasso."""
    further_epochs_share: float = 0.25
    """The default final model then learns from the validation rows too, for this share of its best epoch's number."""
    keras_learning_rate: float = 0.002
    """A Keras model's first learning rate."""
    keras_batch_size: int = 128
    """Rows in a Keras model's batch."""
    keras_plateau_steps: int = 400
    """A deep model may stall for this many steps and then learn again, so they count as one epoch of patience."""
    keras_max_plateau_epochs: int = 4
    """Most epochs that count as one."""
    min_weights_to_distribute: int = 250_000
    """A smaller Keras model trains faster on one device than on several."""


@dataclass(frozen=True)
class TreeSettings:
    """Boosted trees: quick ones for the validation curve, and those of the default final model."""

    leaf_rows: int = 10
    """Fewest rows in a leaf, unless the table is tiny."""
    ridge: float = 1.0
    """Ridge penalty on a leaf's value."""
    overhead_inputs: int = 30
    """The work of a round is trees times rows times the inputs plus this."""
    max_work_per_row: int = 400
    """Beyond its work, a long table is sampled; but trees are left out if a row costs more than this."""
    min_cells_for_threads: int = 1_000_000
    """A smaller table is boosted on one core."""
    curve_overhead_inputs: int = 100
    """The overhead for the curve's trees, which are small."""
    count_work_per_row: int = 1500
    """Beyond this work for a row with all features, the curve has no trees."""
    curve_work_per_row: int = 500
    """That limit where the count is given."""
    curve_work: int = 3_000_000
    """Most work in a round of the curve's trees."""
    curve_rounds: tuple[int, ...] = (8, 20, 50)
    """The curve's trees are scored after so many rounds, and the best counts."""
    curve_rate: float = 0.2
    """Their learning rate."""
    curve_leaves: int = 15
    """Their leaves."""
    curve_bins: int = 63
    """Their bins for an input."""
    curve_inputs: int = 200
    """Of more inputs, each of them sees a random choice of so many."""
    curve_count_ratio: float = 1.4
    """Ratio between the feature counts at which they are trained."""
    final_work: int = 8_000_000
    """Most work in a round of the final model's trees."""
    final_rounds: int = 600
    """Most rounds of the final trees."""
    min_final_rounds: int = 20
    """Fewest rounds of the final trees."""
    patience: int = 30
    """Rounds without a gain after which they stop."""
    final_rate: float = 0.06
    """Their learning rate."""
    final_leaves: int = 24
    """Their leaves."""
    final_input_share: float = 0.7
    """Share of the inputs that each of them sees."""
    few_inputs: int = 4
    """With no more inputs than this, each sees all."""


@dataclass(frozen=True)
class BlendSettings:
    """The default final model: a network, trees and a linear model."""

    pull_to_equal_weights: float = 10.0
    """Penalty on the squared distance of the members' weights from equal shares, beside the log likelihood."""
    linear_rows: int = 10_000
    """With more training rows, there is no linear member."""
    linear_work: int = 5_000_000
    """Nor with more rows times inputs times outputs."""
    ridges: tuple[float, ...] = (0.3, 3.0, 30.0, 300.0)
    """The ridge penalties that it chooses from."""
    flattered_groups_per_feature: int = 10
    """With fewer rows, or groups, for each feature, the model is no more confident than the curve's accuracy."""


@dataclass(frozen=True)
class CountSettings:
    """The automatic count. A skill is 0 by chance and 1 without errors."""

    allowance: float = 0.02
    """A count is as good if its skill is within this times top times the cube root of (1 - top) of the top skill."""
    alike_skill: float = 0.025
    """The ranker's and the trees' curves both count if their tops are about this near, as arcsines of their roots."""
    sure_model: float = 0.5
    """If a model saves this share of a constant answer's loss, a count is also as good by that share."""
    max_last_redundancy: float = 0.7
    """A feature that is more redundant than this is not kept merely because the curve is uncertain."""
    chance_standard_errors: tuple[float, float] = (3.0, 1.0)
    """Standard errors by which the best count must lead chance: usually, and where some feature has signal."""
    default_share: float = 0.1
    """Share of the features that a comparison or a search keeps with `auto`, as in the paper."""


@dataclass(frozen=True)
class CostSettings:
    """Elimination by worth for money, and the search within a budget."""

    least_cost: float = 0.02
    """Added to every price, as a share of the mean one, so that free features are ranked too."""
    scaling_power: float = 0.4
    """The ranker's inputs are scaled by the lower quartile of the prices over their own, to this power."""
    chance_score: float = 1.0
    """A score below this times the feature's inputs over the rows may be chance, so such features leave first."""
    clearly_relevant: float = 10.0
    """A budget buys a feature that shows no signal only if its relevance is this many times that chance score."""
    least_gain: float = 0.001
    """Within a budget, a feature must lower the loss by this share of the loss without any features."""
    search_margin: int = 12
    """The search reopens so many features on each side of where the money runs out, and as many most relevant ones."""
    search_rows: int = 20_000
    """Rows that it learns from."""
    scored_rows: int = 4000
    """Of those, the rows on which it compares sets."""
    maskings: int = 2
    """Times that its network's rows are masked anew. A longer training would fit their noise."""
    search_starts: int = 200
    """Random affordable subsets, from the best of which it starts."""


@dataclass(frozen=True)
class ReasonSettings:
    """The reasons that are given for dropped features."""

    rows: int = 4096
    """Rows that are examined for redundancy, and first for signal."""
    signal_cells: int = 32_000_000
    """Rows times inputs that are then examined for the features that showed none."""
    min_p_value: float = 2e-6
    """However wide the table, a smaller p-value is signal."""
    redundant_share: float = 0.5
    """A feature is redundant if the kept ones reconstruct this share of its variance."""
    max_predictors: int = 600
    """Most kept inputs and hinges from which it is reconstructed."""
    max_stand_ins: int = 3
    """Most kept features that are named as its stand-ins."""
    min_stand_in_share: float = 0.2
    """A stand-in contributes at least this share of what the best one does."""
    false_alarm_rate: float = 0.01
    """The chance that any pure noise column of a table is said to carry signal."""
    high_skill: float = 0.7
    """A feature with this skill alone may get a note."""
    nearly_whole_skill: float = 0.95
    """It does if that is this share of the best count's skill."""


@dataclass(frozen=True)
class EvidenceSettings:
    """The q-values, the stability, the swaps and the effects of the kept features."""

    false_discovery_rate: float = 0.1
    """A kept feature with a q-value up to this is confirmed."""
    count_slack: int = 3
    """A fold's rows test a feature only if the fold's own elimination ranks it within this times the count."""
    halves: int = 4
    """Random halves of a long table that give the stability."""
    tested_cells: int = 400_000
    """Held-out rows times kept features that are tested."""
    tested_rows: tuple[int, int] = (500, 5000)
    """Bounds on those rows."""
    fitted_rows: int = 20_000
    """Most rows that the tested model learns from, or an elimination that is run only for the evidence."""
    network_steps: int = 400
    """Training steps of the tested model's network."""
    network_rate: float = 0.008
    """Their learning rate."""
    tree_rounds: int = 60
    """Rounds of the tested model's trees."""
    tree_leaves: int = 4
    """Their leaves."""
    predictions: int = 60_000
    """Predictions, times the trees in a round, that the test may cost. Beyond twice that, it has no trees."""
    donors: tuple[int, int] = (3, 15)
    """Bounds on the rows that lend a held-out row their value of a feature."""
    donor_rows: int = 2000
    """Most training rows among which they are looked for."""
    matched_directions: int = 3
    """Principal components of a feature's reconstruction in which a donor is near."""
    rebuild_ridge: float = 0.01
    """Ridge penalty of that reconstruction, and of one from a stand-in."""
    likeness_rows: int = 1000
    """Rows from which the likeness of two features, a squared correlation, is estimated."""
    near_copy: float = 0.8
    """A feature with this likeness is a near copy."""
    copy_features: int = 500
    """Near copies are looked for among so many of the folds' best features."""
    swap_likeness: float = 0.25
    """A dropped feature with this likeness is tried in a kept one's place."""
    max_swaps: int = 3
    """Most dropped features that are tried for one kept feature."""
    effect_columns: int = 100
    """Most kept columns whose effect is measured."""
    effect_points: int = 10
    """Most points of an effect, beside that of a missing value."""
    effect_work: int = 2000
    """The rows over which a point's prediction is averaged, times the columns and the trees in a round."""
    effect_rows: tuple[int, int] = (12, 64)
    """Bounds on those rows."""


@dataclass(frozen=True)
class PaperSettings:
    """The paper's algorithm."""

    autoencoder_steps: int = 20
    """Training steps of each round's dense autoencoder, as in the code of the paper's authors."""
    autoencoder_rate: float = 0.003
    """Their learning rate."""
    error_work: int = 20_000_000_000
    """Rows on which the autoencoder's error is measured, times the cube of the inputs."""
    min_error_rows: int = 64
    """Fewest such rows."""


@dataclass(frozen=True)
class MemoryShares:
    """Arrays that must be in memory whole, as multiples of the memory budget of 64 million cells."""

    curve_losses: float = 0.78125
    """Memory budgets for the loss of each validation row at each count: 50 million cells."""
    baseline_sample: float = 0.78125
    """Memory budgets for the rows that a baseline scores: 50 million cells."""
    cmim_indicators: float = 1.5625
    """Memory budgets for the one-hot bins of `cmim`: 100 million cells."""
    masked_rows: float = 0.078125
    """Memory budgets for the masked rows that a search trains on: 5 million cells."""
    estimator_rows: float = 1.5625
    """Memory budgets for the training rows of a scikit-learn final model: 100 million cells."""


@dataclass(frozen=True)
class EngineSettings:
    """All the tuning constants, by topic."""

    rows: RowSettings = RowSettings()
    rounds: RoundSettings = RoundSettings()
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    scores: ScoreSettings = ScoreSettings()
    reliability: ReliabilitySettings = ReliabilitySettings()
    dense_ranker: DenseRankerSettings = DenseRankerSettings()
    keras_ranker: KerasRankerSettings = KerasRankerSettings()
    optimiser: OptimiserSettings = OptimiserSettings()
    training: TrainingSettings = TrainingSettings()
    trees: TreeSettings = TreeSettings()
    blend: BlendSettings = BlendSettings()
    count: CountSettings = CountSettings()
    costs: CostSettings = CostSettings()
    reasons: ReasonSettings = ReasonSettings()
    evidence: EvidenceSettings = EvidenceSettings()
    paper: PaperSettings = PaperSettings()
    memory: MemoryShares = MemoryShares()


ENGINE = EngineSettings()


def rows_that_fit(memory_share: float, width: int) -> int:
    """How many rows of `width` cells fit into this share of the memory budget; at least one."""
    return max(1, int(memory_share * MEMORY.cells) // width)
