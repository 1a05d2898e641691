import gzip

import numpy as np
import polars as pl
import pytest

from autofs.problem.reading import make_dataset, read_source
from autofs.problem.related_views import RelatedTables
from autofs.recipe.schema import Data

ROWS = pl.DataFrame({"n": range(40), "shop": ["a", "b"] * 20, "y": np.linspace(0, 1, 40)})


@pytest.mark.parametrize("name", ["t.npz", "t.npz.gz"])
def test_the_labels_in_a_file_of_arrays_are_no_feature(tmp_path, name):
    np.savez(tmp_path / "t.npz", X=np.random.default_rng(0).random((6, 2)), y=[1, 2] * 3)
    (tmp_path / "t.npz.gz").write_bytes(gzip.compress((tmp_path / "t.npz").read_bytes()))
    data = Data(path=tmp_path / name)
    assert list(make_dataset(data, read_source(data)).features) == ["0", "1"]


def test_a_row_counter_is_a_number_only_when_it_is_the_time():
    timed = make_dataset(Data(target="y", time="n"), ROWS)
    assert (timed.features["n"], timed.notices) == ("number", ())
    assert "n" not in make_dataset(Data(target="y"), ROWS).features


def test_a_related_table_keeps_a_dropped_time_and_warns_of_unreadable_cells(tmp_path):
    (tmp_path / "paid.csv").write_text("shop,at,sum\na,3,1.5\nb,5,2.5\na,8,lots\nb,9,4.5\n")
    related = {"paid": {"path": tmp_path / "paid.csv", "keys": "shop", "time": "at", "drop": "at"}}
    data = make_dataset(Data(target="y", time="n", related=related), ROWS)
    assert RelatedTables(data.sources.database, sampled=False)["paid"].frame["at"].to_list() == [3, 5, 8, 9]
    (notice,) = data.notices
    assert "'paid'" in notice.message and "'lots'" in notice.message
