"""The selectors that those without labels are measured against."""

from collections.abc import Mapping

from autofs.plugin import Float, Int, Spec, hookimpl

_ONLY_WHERE_NAMED = ("sogfs", "rne", "spca_psd", "spca_cl")


@hookimpl
def selector() -> list[Spec]:
    penalty = {"penalty": Float(0.01, 100, log=True, default=1.0)}
    neighbours = {"n_neighbors": Int(3, 15, log=True, default=5)}
    methods: list[tuple[str, str, Mapping[str, Float], float, str]] = [
        (
            "laplacian_score",
            "laplacian:LaplacianScore",
            neighbours,
            0.1,
            "Columns that vary least between neighbouring rows",
        ),
        ("udfs", "udfs:UDFS", penalty, 0.8, "Columns that discriminate within each row's neighbourhood"),
        ("fspca", "fspca:FSPCA", {}, 0.1, "Sparse PCA with a limit on the columns used"),
        ("spcafs", "spcafs:SPCAFS", penalty, 0.4, "Sparse PCA with a penalty on the columns used"),
        ("sogfs", "sogfs:SOGFS", penalty, 4, "Columns along which a learned neighbour graph is smooth"),
        ("rne", "rne:RNE", penalty, 3, "Columns in which each row is a mixture of its neighbours"),
        ("spca_psd", "spca_psd:SPCAPSD", penalty, 0.8, "Sparse PCA as a convex problem"),
        ("spca_cl", "spca_cl:SPCACL", penalty, 2, "Sparse PCA under a contrastive loss"),
        ("variance", "floors:Variance", {}, 0.01, "The columns of highest variance, in their own units"),
        ("random", "floors:RandomColumns", {}, 0.01, "Columns drawn at random, as a floor for comparisons"),
    ]
    return [
        Spec(
            name,
            f"{__name__}.{estimator}",
            space,
            description=description,
            input="unscaled",
            cost=cost,
            only_where_named=name in _ONLY_WHERE_NAMED,
            is_floor=estimator.startswith("floors:"),
        )
        for name, estimator, space, cost, description in methods
    ]
