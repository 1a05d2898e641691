# The columns that this run's pipeline gives. Add, change or delete lines under features, and fit them with
#   autofs refit features.yaml TABLE --out DIR
version: 2
features:
  a: a
  b: b
  lat: lat
  lon: lon
  bill_0: bill_0
  bill_1: bill_1
  bill_2: bill_2
  shop: shop
  note: note
  open: open
  when: '"when"'
  a_per_b: a / b # gain +2.0% (-4.6% to +6.3%)
data:
  target: y
  task: regression
  kinds:
    a: number
    b: number
    lat: number
    lon: number
    bill_0: number
    bill_1: number
    bill_2: number
    shop: category
    note: text
    open: boolean
    when: datetime
evaluator:
  lightgbm:
    n_estimators: 3
    num_leaves: 4
search:
  seed: 0
inner_folds: 10
columns: [a, b, lat, lon, bill_0, bill_1, bill_2, shop, note, open, when, y]
