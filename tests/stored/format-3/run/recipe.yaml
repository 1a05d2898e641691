version: 1
data:
  path: train.parquet
  target: y
representations:
  arithmetic: {}
selectors: {}
evaluator:
  lightgbm:
    n_estimators: 3
    num_leaves: 4
search:
  trials: 2
  folds: 2
  require:
  - arithmetic
  jobs: 0
