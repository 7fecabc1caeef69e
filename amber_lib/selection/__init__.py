"""Feature selection by backward elimination.

`runner` runs a whole selection: `row_plan` says which rows do what, `methods` sets up a ranker and one of the
`engines`, and `loop` removes features round by round while `curve` scores every count. `result` then takes the
`count` and the `reasons`. The methods of `baselines` supply an order, which the same loop follows.

An *input* is one encoded column that a model sees, and a *feature* is a group of inputs that leave together.
`feature_of_input[i]` is the number of input i's feature.
"""
