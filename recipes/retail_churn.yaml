# Will a shop's customer buy nothing in the next 30 days, given the invoices so far?
version: 1
data:
  path: data/churn.csv.gz
  target: churn
  time: month
  gap: 30d             # a label is known 30 days after its row's time
  drop: [customer]     # a key, and no feature
  related:
    invoices: {path: data/invoices.csv.gz, keys: [customer], time: placed}
representations:
  related: {max_features: 10}
search: {trials: 2, seed: 0}
