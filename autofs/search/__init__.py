"""The search: the study, its trials and workers, the budget, and the verdict."""
