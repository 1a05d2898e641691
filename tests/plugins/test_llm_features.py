import json

import numpy as np
import polars as pl
import pytest
from model_server import ModelServer, Say, private_environment  # noqa: F401

from autofs.plugin import UserError, parse
from autofs_plugins.llm_features.prompts import LANGUAGE
from autofs_plugins.llm_features.transformer import LLMFeatures

rng = np.random.default_rng(0)
X = pl.DataFrame(
    {
        "mass (kg)": rng.uniform(40, 120, 500),
        "height": rng.uniform(1.4, 2.1, 500),
        "noise": rng.normal(size=500),
        "town": rng.choice(["private-a", "private-b"], 500),
    }
)
BMI = (X["mass (kg)"] / X["height"] ** 2).to_numpy()
Y = np.sin(BMI / 2) + 0.1 * rng.normal(size=500)
GOOD = '"mass (kg)" / power(height, 2)'


def proposing(*formulas, name="body mass index"):
    return {"features": [{"name": name, "reason": "Doctors use it.", "formula": text} for text in formulas]}


def fit(server, **params):
    return LLMFeatures(model="openai/local", api_base=server.url, **params).fit(X, Y)


def test_a_later_round_is_told_the_outcomes_and_only_what_helps_is_kept():
    with ModelServer(proposing("noise > 0", "weight / height"), proposing(GOOD), {"features": []}) as server:
        fitted = fit(server, rounds=5)
    outcomes = {one["formula"]: one["outcome"] for one in server.asked[2]["earlier"]}
    assert len(server.bodies) == 3
    assert outcomes.pop("weight / height").startswith("refused: There is no column 'weight'")
    assert outcomes == {"noise > 0": "did not help", GOOD: "helped"}
    assert fitted.reasons_ == {"body_mass_index": "Doctors use it."}
    np.testing.assert_allclose(fitted.transform(X).to_numpy()[:, 0], BMI)
    assert "private-" not in json.dumps(server.bodies)


def test_code_and_file_access_are_refused_and_do_nothing(tmp_path):
    made, secret = tmp_path / "made", tmp_path / "secret.csv"
    secret.write_text("value\nclassified\n")
    hostile = [
        f"__import__('pathlib').Path('{made}').touch()",
        f"open('{made}', 'w')",
        f"height + (select value from read_csv('{secret}'))",
        f"length(read_text('{secret}')) + height",
        f"height; copy (select 1) to '{made}'",
        "lambda row: row.height",
        "height.__class__",
        "(" * 200 + "height" + ")" * 200,
        "height + " * 5_000 + "1",
        "town = '\x1b[2J'",
        "target_rate_by('no such class', town)",
        "height",
    ]
    with ModelServer(proposing(*hostile, GOOD, name="=cmd|' /C calc'!A0")) as server:
        fitted = fit(server)
    assert len(fitted.refused_) == len(hostile)
    assert fitted.transform(X).columns == ["cmd_C_calc_A0"]
    assert not made.exists()
    assert "classified" not in json.dumps(server.bodies)


def test_a_cut_off_reply_is_asked_again_for_fewer():
    with ModelServer(Say(proposing("noise * height"), finish="length"), proposing(GOOD)) as server:
        assert fit(server, rounds=1).transform(X).width == 1
    assert "up to 10 columns" in server.bodies[1]["messages"][0]["content"]


@pytest.mark.parametrize(("reply", "message"), [("No idea.", "no formulas"), ('{"features": [', "cut off")])
def test_a_model_that_gives_no_formulas_is_named(reply, message):
    with ModelServer(reply) as server, pytest.raises(UserError, match=f"openai/local .*{message}"):
        fit(server)


def test_the_guide_teaches_only_what_the_parser_reads():
    kinds = {"x": "number", "y": "number", "c": "category", "s": "text", "t": "datetime", "u": "datetime"}
    assert all(parse(example, kinds) for examples in LANGUAGE.values() for example in examples)
