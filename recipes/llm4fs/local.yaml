# A small model on this machine against two data-driven selectors. `make local-llm` starts the model and runs this.
version: 1
data:
  path: ../../../shared/data/tables/pima.parquet
  target: class
  description: Whether a woman of Pima heritage tests positive for diabetes.
  descriptions:
    preg: Number of pregnancies.
    plas: Plasma glucose after a tolerance test.
    pres: Diastolic blood pressure.
    skin: Triceps skin fold thickness.
    insu: Serum insulin.
    mass: Body mass index.
    pedi: A score for diabetes in the family.
selectors:
  tree_importance:
  random:
  llm4fs:
    model: openai/local
    api_base: http://127.0.0.1:8417/v1
    reply_format: schema
evaluator:
  linear: {metric: auroc}
compare: {splits: 5}
