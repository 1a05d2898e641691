# A flight has just left New York. How late will it arrive?
version: 1
data:
  path: data/flights.csv.gz
  target: arr_delay
representations:
  calendar:
  linear_model:
  target_stats:
  groups:
  arithmetic:
selectors:
  tree_importance:
evaluator:
  lightgbm: {metric: rmse}
search: {budget: 30, seed: 0}
