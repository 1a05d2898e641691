from autofs.plugin import Int, Spec, hookimpl


@hookimpl
def representation():
    return [Spec("pca", "sklearn.decomposition:PCA", space={"n_components": Int(2, 4)})]
