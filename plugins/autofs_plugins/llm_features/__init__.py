"""New columns that a language model proposes, as formulas that are parsed and screened."""

from autofs.plugin import Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    # It has no space: each setting would change what later rounds are told, and so be paid for anew.
    return [
        Spec(
            "llm_features",
            "autofs_plugins.llm_features.transformer:LLMFeatures",
            description="Formulas that a language model proposes from the names of the columns and tables",
            input="frame",
            tasks=("binary", "multiclass", "regression"),
            cost=8.0,
            needs_target=True,
            reads_sources=True,
            needs_network=True,
        )
    ]
