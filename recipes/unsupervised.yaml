# Which four of New York's hourly weather readings stand in best for all of them? There is no target.
version: 1
data:
  path: data/weather.csv.gz
  drop: [origin, time_hour]
selectors:
  graph_align:
  dscofs:
  dscofs_cl:
  laplacian_score:
  random:
evaluator:
  clustering: {metric: neighbour_error}
search: {budget: 20, max_features: 4, seed: 0}
