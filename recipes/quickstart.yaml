# How many cars will pass on a motorway in the next hour?
version: 1
data:
  path: data/traffic.csv.gz
  target: traffic_volume
  time: date_time    # train on the past, and judge on the last months
representations:
  calendar:
  history:
evaluator:
  lightgbm: {metric: rmse}
search: {trials: 3, folds: 2, seed: 0}
