"""scikit-learn's own checks, on AutoFS and the six public classes, and its cross-validation."""

import numpy as np
import pytest
from model_server import ModelServer, names_in, private_environment, scored  # noqa: F401
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.utils.estimator_checks import check_estimator

from autofs import AutoFS
from autofs_plugins.dscofs import DSCOFS
from autofs_plugins.dscofs_cl import DSCOFSCL
from autofs_plugins.graph_align import GraphAlign
from autofs_plugins.llm4fs import LLM4FS
from autofs_plugins.spca_net import SPCANet
from autofs_plugins.switchtab import SwitchTab

pytestmark = pytest.mark.filterwarnings("ignore")

FEW_ROWS = "The check's table has under 20 rows, too few for a verdict."
OWN_WORDS = "It is refused with a ValueError, in other words than the check looks for."
SPLITS = "Repeated rows fall into other folds than weighted ones do."
COLUMN = "A target of one column is taken as it is, with no warning."
EITHER = {
    "n_features_in_after_fitting": FEW_ROWS,
    "sample_weights_pandas_series": FEW_ROWS,
    "sample_weights_not_an_array": FEW_ROWS,
    "sample_weights_shape": FEW_ROWS,
    "sample_weights_not_overwritten": FEW_ROWS,
    "fit2d_1feature": FEW_ROWS,
    "sample_weight_equivalence_on_dense_data": SPLITS,
    "sample_weight_equivalence_on_sparse_data": SPLITS,
    "estimators_empty_data_messages": OWN_WORDS,
    "fit2d_1sample": OWN_WORDS,
    "supervised_y_2d": COLUMN,
}
EXPECTED = {
    "regression": EITHER | {"regressors_no_decision_function": FEW_ROWS},
    "multiclass": EITHER
    | {
        "classifier_data_not_an_array": FEW_ROWS,
        "classifiers_one_label_sample_weights": FEW_ROWS,
        "classifiers_one_label": OWN_WORDS,
        "classifiers_regression_target": OWN_WORDS,
    },
}


def failures(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    return {
        one["check_name"].removeprefix("check_"): one["exception"]
        for one in results
        if one["status"] == "failed"
    }


def quick(**options):
    return AutoFS(trials=1, jobs=0, use=["arithmetic"], model="linear", cv=2, **options)


@pytest.mark.parametrize("task", EXPECTED)
def test_autofs_fails_only_the_checks_that_have_a_reason(task):
    found = failures(quick(task=task))
    assert found.keys() == EXPECTED[task].keys(), found
    for name, error in found.items():
        if EXPECTED[task][name] == FEW_ROWS:
            assert "needs at least 20" in f"{error} {error.__cause__} {error.__context__}"


@pytest.mark.parametrize(
    "estimator",
    [
        DSCOFS(k=2),
        DSCOFSCL(k=2, max_iter=5),
        SPCANet(k=2, steps=2),
        GraphAlign(k=2),
        SwitchTab(width=8, max_epochs=1, repeats=1, cv=2, device="cpu"),
    ],
    ids=lambda one: type(one).__name__,
)
def test_the_public_classes_pass_every_check(estimator):
    assert not failures(estimator)


def test_llm4fs_passes_every_check():
    with ModelServer(
        lambda data: scored((name, 1 / (2 + i)) for i, name in enumerate(names_in(data)))
    ) as server:
        assert not failures(LLM4FS(k=1, model="openai/local", api_base=server.url))


def test_cross_validation_stratifies_sorted_classes_and_scores_probabilities():
    X = np.random.default_rng(0).normal(size=(240, 3))
    X = X[X[:, 0].argsort()]
    y = (X[:, 0] > 0.7).astype(int)
    found = cross_validate(quick(), X, y, scoring="roc_auc", cv=3, return_indices=True, error_score="raise")
    assert found["test_score"].min() > 0.8
    assert np.ptp([y[rows].sum() for rows in found["indices"]["test"]]) <= 1


def test_a_target_of_many_whole_numbers_is_not_stratified():
    X = np.random.default_rng(0).normal(size=(150, 3))
    y = (100 * X[:, 0]).astype(int)
    assert cross_val_score(quick(), X, y, cv=3, error_score="raise").min() > 0.9
    assert GridSearchCV(quick(), {"seed": [0, 1]}, cv=2, error_score="raise").fit(X, y).best_score_ > 0.9
    assert not hasattr(quick().fit(X, y), "predict_proba")
