# The LLM4FS protocol on Pima Indians Diabetes (Smith et al., 1988; US NIDDK).
#   autofs compare recipes/llm4fs/pima.yaml
# The llm_ selectors need DEEPSEEK_API_KEY. Without it nothing is sent, and the others are compared alone.
# With it, llm_hybrid sends 200 training rows of each split.
version: 1
data:
  path: ../data/pima.csv.gz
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
  lasso:
  forward:
  backward:
  rfe:
  mrmr:
  mutual_info:
  tree_importance:
  random:
  llm_text: {plugin: llm4fs, model: &model deepseek/deepseek-flash, mode: text}
  llm_hybrid: {plugin: llm4fs, model: *model, mode: hybrid, method: random_forest}
  llm_grounded: {plugin: llm4fs, model: *model, mode: grounded}
  llm_fused: {plugin: llm4fs, model: *model, mode: fused}
evaluator:
  linear: {metric: auroc}
compare: {splits: 5}
