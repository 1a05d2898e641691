"""Lengths, words, numbers and stems of short text and untidy categories."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "text",
            "autofs_plugins.text.transformer:Text",
            space={"max_features": Int(2, 20, log=True, default=8)},
            description="Lengths, words, numbers and stems of short text and untidy categories",
            input="frame",
            kinds=("text", "category"),
            cost=2.8,
            needs_target=True,
        )
    ]
