# The LLM4FS protocol on Give Me Some Credit (Kaggle, 2011).
# It keeps all 150,000 rows. The paper keeps the 120,269 that have no missing value.
#   autofs compare recipes/llm4fs/give_me_credit.yaml
# The llm_ selectors need DEEPSEEK_API_KEY. Without it nothing is sent, and the others are compared alone.
# With it, llm_hybrid sends 200 training rows of each split.
version: 1
data:
  path: ../data/fetched/give_me_credit.parquet
  how_to_get: python scripts/fetch_data.py give_me_credit
  target: SeriousDlqin2yrs
  description: Whether a borrower falls 90 or more days behind on a payment within two years.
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
