# How many cars will pass on a motorway in each of the next 24 hours?
version: 1
data:
  path: data/traffic.csv.gz
  target: traffic_volume
  time: date_time
  horizon: 24h
  observed: [temp, rain_1h, clouds_all, weather_main]   # known only for the past
  country: US-MN                                        # for its public holidays
representations:
  forecast:
evaluator:
  lightgbm: {metric: mae}
search: {trials: 2, seed: 0}
