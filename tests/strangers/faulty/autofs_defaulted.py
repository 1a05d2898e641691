from autofs.plugin import Spec, hookimpl


@hookimpl
def representation(size=2):
    return [Spec("never_called", "sklearn.decomposition:PCA", params={"n_components": size})]
