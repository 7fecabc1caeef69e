# The paper's Reuters experiment, on a table with a 0/1 column for each of 1,000 words, `label` and `split`.
#   amber run reuters.parquet --config examples/reuters.yaml
target: label
split_column: split
keep: 10%
ranker: mlp-512
final_model: mlp-512
