# Before a flight leaves New York: how late will it arrive, given the weather so far and its plane?
version: 1
data:
  path: data/flights.csv.gz
  target: arr_delay
  drop: [dep_delay]    # not known until it has left
  time: time_hour
  gap: 12h             # a flight's delay is known only once it has landed
  related:
    weather: {path: data/weather.csv.gz, keys: [origin], time: time_hour}
    planes: {path: data/planes.csv.gz, keys: [tailnum]}
representations:
  calendar:
  related:
  history:
evaluator:
  lightgbm: {metric: rmse}
search: {trials: 5, seed: 0}
