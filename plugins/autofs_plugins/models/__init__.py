"""Out-of-fold predictions of simple models, whose smooth view of the table is one that trees lack."""

from autofs.plugin import Choice, Int, Spec, hookimpl


@hookimpl
def representation() -> list[Spec]:
    return [
        Spec(
            "text_model",
            "autofs_plugins.models.words:TextModel",
            description="The prediction of a ridge regression on the words or the spelling of text",
            input="frame",
            kinds=("text", "category"),
            cost=1.8,
            needs_target=True,
        ),
        Spec(
            "bags",
            "autofs_plugins.models.bags:Bags",
            description="The prediction of a ridge regression on the categories, ids or words of a row's related rows",
            input="frame",
            cost=4,
            needs_target=True,
            needs_related=True,
            stage="extract",
        ),
        Spec(
            "embedding",
            "autofs_plugins.models.embedding:Embedding",
            description="The prediction of a ridge regression on a pretrained model's embeddings of the text columns",
            input="frame",
            kinds=("text",),
            cost=9,
            needs_target=True,
            needs_network=True,
        ),
        Spec(
            "linear_model",
            "autofs_plugins.models.additive:LinearModel",
            space={"crosses": Choice([True, False])},
            description="The prediction of an additive model of curves, categories and their pairs",
            input="frame",
            cost=2.4,
            needs_target=True,
        ),
        Spec(
            "kernel_model",
            "autofs_plugins.models.kernel:KernelModel",
            description="The prediction of a kernel regression that learns its own distance",
            input="frame",
            cost=6,
            needs_target=True,
        ),
        Spec(
            "network_model",
            "autofs_plugins.models.network:NetworkModel",
            description="The prediction of a few small neural networks",
            input="frame",
            cost=5.5,
            needs_target=True,
        ),
        Spec(
            "forest_model",
            "autofs_plugins.models.forest:ForestModel",
            space={"min_leaf": Int(1, 30, log=True, default=1)},
            description="The prediction of deep random trees, which also split on mixtures of columns",
            input="frame",
            cost=5.7,
            needs_target=True,
        ),
        Spec(
            "blended_model",
            "autofs_plugins.models.blend:BlendedModel",
            description="The chance of each of three or more classes, from a network, a forest and a kernel together",
            input="frame",
            tasks=("multiclass",),
            cost=3.8,
            needs_target=True,
        ),
        Spec(
            "neighbours",
            "autofs_plugins.models.neighbours:Neighbours",
            space={"max_features": Int(2, 12, default=8)},
            description="The mean target of the nearest rows: on the map, in time, and in the columns that matter",
            input="frame",
            kinds=("number", "boolean", "category", "datetime"),
            cost=3.2,
            needs_target=True,
        ),
    ]
