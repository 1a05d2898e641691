# How late will a flight arrive? SwitchTab's features, beside the raw columns.
version: 1
data:
  path: data/flights.csv.gz
  target: arr_delay
representations:
  switchtab:
    outputs: [head, head+salient, salient]
    salient_dim: [16, 8, 32]
    encoder: mlp
evaluator:
  lightgbm: {metric: rmse}
search: {budget: 60, folds: 3, seed: 0}
