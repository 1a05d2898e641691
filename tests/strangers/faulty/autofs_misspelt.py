from autofs.plugin import Spec, hookimpl


@hookimpl
def representations():
    return [Spec("never_seen", "sklearn.decomposition:PCA")]
