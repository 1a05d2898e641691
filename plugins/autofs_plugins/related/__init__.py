"""Lookups in related tables, and aggregates of their events as of each row's time."""

from autofs.plugin import Choice, Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "related",
            "autofs_plugins.related.transformer:RelatedTables",
            space={"max_features": Int(5, 250, log=True, default=80)},
            description="Lookups in related tables, and aggregates of their events as of each row's time",
            input="frame",
            cost=3,
            needs_related=True,
            stage="extract",
        ),
        Spec(
            "rule_base",
            "autofs_plugins.related.rule_base:RuleBase",
            space={"scale": Choice(["level", "difference"])},
            description="The best one-line rule over the related tables, as the base that the model starts from",
            input="frame",
            tasks=("regression",),
            cost=3.2,
            needs_target=True,
            needs_related=True,
            stage="extract",
        ),
        Spec(
            "earlier_labels",
            "autofs_plugins.related.labels:EarlierLabels",
            space={"max_features": Int(2, 40, log=True, default=20)},
            description="The labels of other training rows that a path through the related tables leads to",
            input="frame",
            cost=3.5,
            needs_target=True,
            needs_related=True,
            stage="extract",
        ),
    ]
