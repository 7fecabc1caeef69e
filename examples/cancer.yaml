# The paper's Wisconsin Breast Cancer experiment.
#   python examples/cancer.py cancer.csv
#   amber run cancer.csv --config examples/cancer.yaml
target: diagnosis
keep: 10%
ranker: mlp-16-8-6
final_model: mlp-16-8-6
