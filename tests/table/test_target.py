import numpy as np
import polars as pl
import pytest

from autofs import UserError
from autofs.table.kinds.target import Target, read_target


@pytest.mark.parametrize(
    ("values", "task", "classes"),
    [
        (["0", "1", "1"], "binary", (0, 1)),
        ([True, False, None], "binary", (False, True)),
        (["Yes", "no", "YES", "Yes", "no"], "binary", ("no", "Yes")),
        ([" <=50K", ">50K ", "?"], "binary", ("<=50K", ">50K")),
        (["b", "a", "c"], "multiclass", ("a", "b", "c")),
        ([10, 2, 1] * 20, "multiclass", (1, 2, 10)),
        (list(range(60)), "regression", ()),
        (["1,5", "2,25", "3"], "regression", ()),
    ],
)
def test_the_task_and_labels_come_from_the_values(values, task, classes):
    column = pl.Series("y", values)
    target = Target.from_json(read_target(column)[0].to_json())
    assert (target.task, target.classes) == (task, classes)
    codes = target.encode(column)
    np.testing.assert_array_equal(target.encode(target.decode(codes)), codes)


def test_whole_numbers_taken_for_classes_get_a_warning():
    column = pl.Series("y", [3, 4, 5] * 20)
    assert "--task regression" in read_target(column)[1][0].message
    assert read_target(column, "regression")[0].task == "regression"


def test_the_positive_class_gets_the_code_1():
    column = pl.Series("y", ["bad", "good", "bad"])
    assert read_target(column, positive="bad")[0].encode(column).tolist() == [1, 0, 1]
    with pytest.raises(UserError, match="Did you mean 'good'"):
        read_target(column, positive="god")


def test_a_target_too_large_to_model_is_refused():
    with pytest.raises(UserError, match=r"size of 2e\+200, and the limit"):
        read_target(pl.Series("y", [0.5, 1.5, -2e200]))
