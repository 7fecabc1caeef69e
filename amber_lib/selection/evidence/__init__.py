"""The evidence for the kept features. docs/evidence.md says what each figure means.

`findings` gives the q-values and the swaps. For that, `held_out` trains a model without the rows that test it,
`rebuilds` finds other plausible values of a feature, and `randomisation` and `swaps` see what the model makes of them.
`stability` counts the folds that keep a feature, or one that `likeness` calls its near copy. `effects` describes the
final model. `records` are what a run folder stores.
"""
