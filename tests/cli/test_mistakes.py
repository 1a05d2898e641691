import pytest
from running import autofs, houses, saved

FIT = "fit houses.csv --target y --out run"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(houses(60), tmp_path / "houses.csv")
    saved(houses(60).with_columns(y=1), tmp_path / "constant.csv")
    saved(houses(8), tmp_path / "tiny.csv")
    (tmp_path / "empty.csv").write_text("")
    (tmp_path / "header.csv").write_text("a,b,y\n")
    (tmp_path / "key.yaml").write_text("data:\n  path: houses.csv\n  target: y\nsearch:\n  budgte: 5\n")
    (tmp_path / "plugin.yaml").write_text(
        "data: {path: houses.csv, target: y}\nrepresentations:\n  calender:\n"
    )
    return tmp_path


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("fit nowhere.csv --target y --out run", ["nowhere.csv"]),
        ("fit empty.csv --target y --out run", ["empty"]),
        ("fit header.csv --target y --out run", ["no rows"]),
        ("fit tiny.csv --target y --out run", ["8 usable rows"]),
        ("fit houses.csv --target room --out run", ["'room'", "Did you mean 'rooms'"]),
        ("fit constant.csv --target y --out run", ["'y' is constant"]),
        ("fit houses.csv --out run", ["--target"]),
        ("fit houses.csv --target town --task regression --out run", ["not numbers"]),
        ("fit houses.csv --target town --task binary --out run", ["not 2"]),
        ("fit houses.csv --target y --out houses.csv", ["houses.csv", "--out"]),
        (f"{FIT} --drop twon", ["Did you mean 'town'"]),
        (f"{FIT} --use arithmetics", ["Did you mean 'arithmetic'"]),
        (f"{FIT} --metric auroc", ["does not suit", "rmse or mae"]),
        (f"{FIT} --budget -1", ["search.budget"]),
        (f"{FIT} --time town", ["neither dates nor numbers"]),
        (f"{FIT} --set representations.arithmetic.max_features=ten", ["takes a whole number"]),
        (f"{FIT} --set search.budget", ["KEY=VALUE"]),
        (f"{FIT} --set search.memory=0.01", ["search.memory"]),
        ("run key.yaml --out run", ["key.yaml, line 5", "Did you mean 'budget'"]),
        ("run plugin.yaml --out run", ["plugin.yaml, line 3", "Did you mean 'calendar'"]),
        ("run nowhere.yaml --out run", ["nowhere.yaml"]),
        ("run houses.csv --out run", ["autofs fit"]),
        ("predict nowhere houses.csv", ["no pipeline"]),
        ("inspect houses.csv --target z", ["'z'"]),
        ("select houses.csv --method mutual_info --k 2", ["needs a target", "--target"]),
        ("select houses.csv --method calendar --k 2", ["representation"]),
        ("select houses.csv --method dscofs --k 2 --set n_component=2", ["Did you mean 'n_components'"]),
    ],
)
def test_a_mistake_exits_with_2_and_one_message(folder, command, words):
    ran = autofs(*command.split())
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1), ran.err
    assert all(word in ran.err for word in words), ran.err
    assert not (folder / "run" / "summary.json").exists()
