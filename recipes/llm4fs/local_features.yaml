# A small model on this machine proposes formulas, beside a data-driven generator.
# `make local-llm` starts the model and runs this.
version: 1
data:
  path: ../data/flights.csv.gz
  target: arr_delay
  drop: [time_hour, flight, tailnum]
  description: How many minutes late a flight that has just left New York will arrive.
representations:
  arithmetic:
  llm_features:
    model: openai/local
    api_base: http://127.0.0.1:8417/v1
    reply_format: schema
    proposals: 8
    rounds: 1
    timeout: 900
selectors: {}
search: {rows: 5000}
compare: {splits: 3}
