# A small model on this machine against a data-driven selector and chance.
# `make local-llm` starts the model and runs this.
version: 1
data:
  path: ../data/flights.csv.gz
  target: arr_delay
  drop: [time_hour, sched_arr_time, flight, tailnum]
  description: How many minutes late a flight that has just left New York will arrive.
  descriptions:
    sched_dep_time: Scheduled time of departure.
    dep_delay: Minutes late at departure.
    carrier: The airline.
    dest: The airport of arrival.
selectors:
  tree_importance:
  random:
  llm4fs:
    model: openai/local
    api_base: http://127.0.0.1:8417/v1
    reply_format: schema
evaluator:
  linear: {metric: rmse}
search: {rows: 5000}
compare: {sizes: [1, 2, 3, 4]}
