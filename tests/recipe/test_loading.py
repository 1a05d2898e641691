import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autofs import UserError
from autofs.plugin import Choice, Float, Int
from autofs.recipe.loading import load_recipe, read_setting, to_yaml
from autofs.recipe.options import metric_of, options_of

DATA = "data: {path: t.csv, target: y}\n"
FULL = """\
version: 1
data:
  path: tables/t.csv
  target: no
  drop: [on, 2024]
representations:
  calendar:
  arithmetic:
    max_features: {low: 2, high: 5}
  switchtab:
    salient_dim: [8, 16, 32]
    learning_rate: {low: 1e-4, high: 1e-2, log: true}
    encoder: mlp
evaluator:
  lightgbm: {metric: RMSE, learning_rate: 3e-4}
search: {budget: 120, folds: 5, seed: 0, require: []}
"""


def load(folder, text, *settings, encoding="utf-8"):
    (folder / "r.yaml").write_bytes(text.encode(encoding))
    return load_recipe(folder / "r.yaml", settings)


def test_values_lists_and_ranges_mean_what_they_say(tmp_path):
    recipe = load(tmp_path, FULL)
    assert (recipe.data.target, recipe.data.drop) == ("no", ["on", "2024"])
    assert recipe.data.path == tmp_path / "tables/t.csv"
    calendar, arithmetic, switchtab = options_of(recipe, "representation")
    assert calendar.space == calendar.spec.space and arithmetic.space["max_features"] == Int(2, 5)
    assert switchtab.space["salient_dim"] == Choice([8, 16, 32]) and switchtab.fixed["encoder"] == "mlp"
    assert switchtab.space["learning_rate"] == Float(1e-4, 1e-2, log=True)
    assert options_of(recipe, "evaluator")[0].fixed == {"learning_rate": 3e-4} and metric_of(recipe) == "rmse"
    assert load(tmp_path, to_yaml(recipe)) == recipe


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_recipe_as_windows_saves_it_is_the_same(tmp_path, encoding):
    text = "data:\n  path: t.csv\n  target: größe\n"
    assert load(tmp_path, text.replace("\n", "\r\n"), encoding=encoding) == load(tmp_path, text)


def test_symbols_in_a_recipe_stay_as_they_are(tmp_path):
    names = ["−5 ±", "≥ 1 ≤ 2", "×²", "→←↑↓"]
    recipe = load(tmp_path, f"data: {{path: t.csv, drop: [{', '.join(names * 20)}]}}")
    assert recipe.data.drop == names * 20


def test_set_overrides_any_field(tmp_path):
    changes = (
        "search.budget=30",
        "data.formats.home.date=%d/%m/%Y",
        "representations.calendar.max_features=[1, 2]",
    )
    recipe = load(tmp_path, DATA + "representations: [calendar]", *changes)
    assert (recipe.budget, recipe.data.formats) == (30, {"home.date": "%d/%m/%Y"})
    assert recipe.representations == {"calendar": {"max_features": [1, 2]}}


@pytest.mark.parametrize("text", ["|", ":", " ", "-", ",", "Order #", "#1 product", "%d/%m"])
def test_set_keeps_text_that_yaml_reserves(text):
    assert read_setting(f"data.x={text}") == (("data", "x"), text)


def test_the_default_recipe_has_every_plugin_that_needs_no_network(tmp_path):
    recipe = load(tmp_path, DATA)
    assert {"switchtab", "arithmetic"} <= recipe.representations.keys() and "dscofs" in recipe.selectors
    assert "llm4fs" not in recipe.selectors and "llm_features" not in recipe.representations


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DATA + "representation:\n  calendar:\n", r"line 2: .*Did you mean 'representations'"),
        ("data:\n  path: t.csv\n  Target: y\n", r"line 3: .*Did you mean 'target'"),
        (DATA + "selectors:\n  dscofs:\n    n_component: 3\n", r"line 4: .*Did you mean 'n_components'"),
        (DATA + "selectors:\n  dscofs: {k: 0}\n", r"line 3: .*whole number"),
        (DATA + "selectors:\n  calendar:\n", r"line 3: .*under the representations"),
        (
            DATA + "representations:\n  calendar:\n    max_features: {low: 5, high: 2}\n",
            r"line 4: .*low to high",
        ),
        (DATA + "evaluator:\n  lightgbm:\n    metric: rsme\n", r"line 4: .*Did you mean 'rmse'"),
        (DATA + "search:\n  budget: soon\n", r"line 3: search.budget cannot be 'soon'"),
        (DATA + "selectors: [dscofs]\nsearch:\n  require: [dscof]\n", r"line 4: .*Did you mean 'dscofs'"),
        (DATA + "version: 2\n", r"line 2: version"),
        (DATA + "search:\n\tbudget: 5\n", r"line 3: .*spaces, not tabs"),
        ("data:\xa0\n  path: t.csv\n", "no-break space"),
        (DATA + DATA, r"line 2: .*duplicate key"),
        ("data: {target: y}\n", "names no table"),
        ("", "not a recipe"),
        ("data: !!python/object/apply:os.getcwd []\n", "data"),
        ("data: " + "[" * 5000 + "]" * 5000, "nests more than 16"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)),
            "aliases",
        ),
    ],
    ids=lambda value: value[-25:],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, text)


@settings(max_examples=150)
@given(st.integers(0, len(FULL)), st.integers(0, 12), st.text(" \n:-[]{},&*!|>'\"#?1ay~", max_size=5))
def test_a_garbled_recipe_loads_or_is_refused_clearly(tmp_path, start, length, noise):
    text = FULL[:start] + noise + FULL[start + length :]
    try:
        recipe = load(tmp_path, text)
    except UserError as error:
        assert "r.yaml" in str(error) or "recipe" in str(error)
    else:
        assert load(tmp_path, to_yaml(recipe)) == recipe


def test_null_unsets_a_field(tmp_path):
    (path := tmp_path / "r.yaml").write_text(
        "data: {path: t.csv, target: y, time: t, gap: 7d}\nsearch: {seed: 3}"
    )
    recipe = load_recipe(path, ["data.gap=null", "search.seed=null", "representations.calendar=null"])
    assert (recipe.data.gap, recipe.search.seed, [*recipe.representations]) == (0, 0, ["calendar"])
