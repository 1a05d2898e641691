# The LLM4FS protocol on Bank Marketing (Moro, Rita and Cortez; UCI, CC BY 4.0).
# It keeps duration, as the paper does, though that is known only after the call.
#   autofs compare recipes/llm4fs/bank.yaml
# The llm_ selectors need DEEPSEEK_API_KEY. Without it nothing is sent, and the others are compared alone.
# With it, llm_hybrid sends 200 training rows of each split.
version: 1
data:
  path: ../data/fetched/bank.parquet
  how_to_get: python scripts/fetch_data.py bank
  target: y
  description: Whether a client who is phoned by a Portuguese bank subscribes to a term deposit.
  descriptions:
    default: Whether the client has credit in default.
    balance: Average yearly balance, in euros.
    housing: Whether the client has a housing loan.
    loan: Whether the client has a personal loan.
    contact: How the client was reached.
    day: Day of the month of the last contact.
    month: Month of the last contact.
    duration: Length of the last call, in seconds.
    campaign: Contacts with the client in this campaign.
    pdays: Days since a contact in an earlier campaign, or -1 for none.
    previous: Contacts before this campaign.
    poutcome: Outcome of the previous campaign.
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
