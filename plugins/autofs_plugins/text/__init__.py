"""Words, numbers, list items and parts of text and of untidy categories."""

from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "text",
            "autofs_plugins.text.transformer:Text",
            space={"max_features": Int(2, 40, log=True, default=20)},
            description="Words, numbers, list items and parts of text and of untidy categories",
            input="frame",
            kinds=("text", "category"),
            cost=2.8,
            needs_target=True,
        )
    ]
