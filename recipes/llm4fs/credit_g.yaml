# The LLM4FS protocol on Statlog German Credit (Hofmann, 1994; UCI, CC BY 4.0).
#   autofs compare recipes/llm4fs/credit_g.yaml
# The llm_ selectors need DEEPSEEK_API_KEY. Without it nothing is sent, and the others are compared alone.
# With it, llm_hybrid sends 200 training rows of each split.
version: 1
data:
  path: ../data/credit_g.csv.gz
  target: class
  description: Whether a German loan applicant is a good or a bad credit risk.
  descriptions:
    checking_status: Balance of the checking account, in bands.
    duration: Term of the loan, in months.
    employment: Years in the present job, in bands.
    installment_commitment: Instalments as a share of disposable income.
    personal_status: Sex and marital status.
    other_parties: Co-applicants or guarantors.
    residence_since: Time at the present address.
    property_magnitude: The most valuable property.
    existing_credits: Number of loans at this bank.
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
