# The paper's RadioML experiment, in which a sample's I and Q leave together.
#   amber run RML2016.10b.dat --snr 18 --config examples/radio.yaml
# On synthetic signals, and with models that suit a CPU:
#   python examples/signals.py signals.npz
#   amber run signals.npz --config examples/radio.yaml --ranker cldnn-small --final-model resnet-small
target: modulation
group_axis: 1
keep: 13
ranker: cldnn
final_model: resnet
