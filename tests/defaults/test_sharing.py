"""What leaves the machine holds no person's key, no source row and no secret."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from model_server import KEY, ModelServer, Say, by_table, private_environment  # noqa: F401
from running import QUICK, autofs, fit, houses, saved

from autofs import AutoFS, UserError, load
from autofs.table.entities import named_like_person
from autofs_plugins.llm4fs import LLM4FS
from benchmarks.assembling import assemble, assemble_sourced, saved_and_loaded

RANDOM = np.random.default_rng(0)
SCORES = by_table({"rooms": 0.9}, 0.1)


def unzipped(path):
    with zipfile.ZipFile(path) as file:
        return b"".join(map(file.read, file.namelist()))


@pytest.mark.parametrize(
    ("name", "spelling"), [("contact", "person{}@example.org"), ("full_name", "person{}")]
)
@pytest.mark.parametrize("split", ["auto", "random"])
def test_no_artefact_names_a_person(tmp_path, name, spelling, split):
    who = RANDOM.integers(0, 100, 800)
    y = (RANDOM.normal(size=100)[who] + RANDOM.normal(0, 0.5, 800) > 0).astype(int)
    table = saved(
        pl.DataFrame({name: [*map(spelling.format, who)], "age": RANDOM.normal(size=800), "y": y}),
        tmp_path / "t.csv",
    )
    fit(
        table,
        run := tmp_path / "run",
        "--trials",
        2,
        "--use",
        "target_stats",
        "--set",
        f"data.split={split}",
        *QUICK,
    )
    query = autofs("export", run, "--to", "sql", "--predict")
    shown = [
        query.out,
        *((run / file).read_text() for file in ("report.html", "summary.json", "features.yaml")),
    ]
    assert query.code == 0 and not any("person" + str(one) in text for text in shown for one in range(10))
    assert b"person1" not in unzipped(run / "pipeline.autofs")


def test_a_persons_key_is_told_from_a_trait_of_theirs():
    assert all(map(named_like_person, ("patient_id", "CustomerName", "id_user", "last_name", "phone number")))
    assert not any(map(named_like_person, ("customer_city_name", "account_type_code", "product_name", "id")))


DAYS = pl.DataFrame({"shop": np.arange(80) // 40, "day": np.arange(80) % 40, "y": RANDOM.normal(size=80)})
ORDERS = pl.DataFrame(
    {"shop": np.arange(90) % 2, "day": np.arange(90) // 3, "amount": RANDOM.normal(size=90)}
)


@pytest.mark.parametrize(
    ("formula", "fields", "given"),
    [
        (
            "sum(orders.amount)",
            {"related": {"orders": {"path": ORDERS, "keys": "shop", "time": "day"}}},
            {"related": {"orders": ORDERS}},
        ),
        ("mean(past.y, by shop, last 3)", {}, {"history": DAYS}),
        ("lag(y, 2)", {"series": ["shop"], "horizon": 2}, {"history": DAYS}),
    ],
)
def test_source_rows_are_in_a_file_of_their_own(tmp_path, formula, fields, given):
    parts = assemble_sourced(DAYS, {"feature": formula}, target="y", time="day", **fields)
    saved_and_loaded(parts).save(path := tmp_path / "p.autofs")
    new = pl.DataFrame({"shop": [0, 1], "day": [40, 40]})
    wanted = parts.features(new)
    assert wanted["feature"].count() == 2 and load(path).transform(new).equals(wanted)
    assert not any(np.float64(one).tobytes() in unzipped(path) for one in (*DAYS["y"], *ORDERS["amount"]))
    (rows := tmp_path / "p.autofs.rows").write_bytes(rows.read_bytes() + b" ")
    with pytest.raises(UserError, match="another pipeline's"):
        load(path)
    rows.unlink()
    with pytest.raises(UserError, match="file of rows"):
        load(path).transform(new)
    assert load(path).transform(new, **given).equals(wanted)


def test_export_refuses_to_give_none_of_the_new_features(tmp_path):
    settings = {"search.require": ["linear_model"], "search.folds": 2}
    AutoFS(trials=2, use=["linear_model"], jobs=0, settings=settings).fit(houses(200), "y").save(
        tmp_path / "p"
    )
    ran = autofs("export", tmp_path / "p", "--to", "sql")
    assert ran.code == 2 and not ran.out and "search.exportable" in ran.err


def test_a_label_is_no_live_formula_in_csv(tmp_path):
    labels = ["=3+3", "+ve", "-1", "@SUM(A1)", "-2+3"]
    rows = pl.DataFrame({"label": labels * 4})
    saved_and_loaded(assemble(rows)).save(tmp_path / "p")
    table = saved(rows.head(5), tmp_path / "t.parquet")
    assert autofs("transform", tmp_path / "p", table).out.split() == [
        "label",
        "'=3+3",
        "+ve",
        "-1",
        "'@SUM(A1)",
        "'-2+3",
    ]
    autofs("transform", tmp_path / "p", table, "--out", tmp_path / "f.parquet")
    assert pl.read_parquet(tmp_path / "f.parquet")["label"].to_list() == labels


def test_a_killed_processs_rows_are_removed_and_a_live_ones_are_not(tmp_path):
    code = "from autofs.temporary import TemporaryFolder; f = TemporaryFolder(); print(f.name, flush=True); input()"

    def started():
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen(
            [sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes
        )
        return process, Path(process.stdout.readline().strip())

    (killed, lost), (live, held) = started(), started()
    killed.kill()
    killed.communicate()
    assert lost.is_dir()
    later, _ = started()
    assert not lost.exists() and held.is_dir()
    for process in (live, later):
        process.communicate("\n")
    assert not [*tmp_path.glob("autofs-*")]


def select(server, model):
    rows = houses(100).drop("seen")
    return LLM4FS(model=model, api_base=server.url, k=2).fit(rows.drop("y"), rows["y"].to_numpy())


@pytest.mark.parametrize("model", ["openai/mine", "deepseek/deepseek-chat"])
@pytest.mark.parametrize("own", [None, "the-servers-own-key"])
def test_only_the_servers_own_key_goes_to_it(monkeypatch, model, own):
    monkeypatch.setenv("AUTOFS_LLM_API_KEY", own or "")
    with ModelServer(SCORES) as server:
        select(server, model)
    assert set(server.keys) == {f"Bearer {own or 'none'}"}


def test_a_reply_that_the_server_cut_off_is_asked_for_again():
    with ModelServer(Say('{"scores": [', finish="insufficient_system_resource"), SCORES) as server:
        select(server, "deepseek/deepseek-chat")
    assert server.bodies[0] == server.bodies[1]


def test_a_comparison_credits_the_model_that_answered(tmp_path, monkeypatch):
    saved(houses(100), tmp_path / "t.csv")
    monkeypatch.setenv("AUTOFS_LLM_MODEL", "openai/answering")
    with ModelServer(SCORES) as server:
        selectors = f"selectors: {{llm4fs: {{model: openai/named, api_base: '{server.url}'}}}}"
        (tmp_path / "r.yaml").write_text(
            f"data: {{path: t.csv, target: y}}\n{selectors}\ncompare: {{splits: 2, sizes: [2]}}"
        )
        assert autofs("compare", tmp_path / "r.yaml", "--out", tmp_path / "out").code == 0
    for text in ((tmp_path / "out" / name).read_text() for name in ("comparison.html", "comparison.json")):
        assert "openai/answering" in text and "openai/named" not in text
