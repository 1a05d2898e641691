"""Lists, units, codes, other scripts, misspellings, time zones and embeddings."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from running import autofs

from autofs import AutoFS, UserError, read_table
from autofs.features.formulas import Formulas
from autofs.plugin import parse
from autofs_plugins.models.embedding import Embedding
from autofs_plugins.models.words import TextModel
from autofs_plugins.text.transformer import Text
from benchmarks.engines import in_duckdb

SCRIPTS = {
    "russian": (" ", "Отлично", "товар доставка цена размер цвет пришёл заказ магазин"),
    "chinese": ("", "好吃", "今天 我们 餐厅 服务 环境 价格 朋友 晚上"),
    "thai": ("", "อร่อย", "วันนี้ ร้าน อาหาร บริการ ราคา เพื่อน กลางคืน ที่นั่ง"),
}


def value(text, cell):
    node = parse(text, {"s": "datetime" if isinstance(cell, datetime) else "text"})
    return Formulas({"x": node}, {}).transform(pl.DataFrame({"s": [cell]})).item()


@pytest.mark.parametrize(
    ("text", "cell", "expected"),
    [
        ("number_in(s, 1)", "23.4 kmpl", 23.4),
        ("number_in(s, 1)", "Rs. 23,4.", 23.4),
        ("number_in(s, 2)", "12.7@ 2,700(kgm@ rpm)", 2700),
        ("number_in(s, 1)", "0,125 kg", 0.125),
        ("number_in(s, 1)", "EUR 1.234,5", 1234.5),
        ("number_in(s, 1)", "v1.2.3", None),
        ("number_in(s, 2)", "1248 CC", None),
        ("part(s, 2)", " AB--123/x", "123"),
        ("suffix(s, 3)", "ab", "ab"),
        ("has_text(s, 'отлич')", "Всё ОТЛИЧНО", 1),
        ("has_text(s, 'a.c')", "abc", 0),
        ("has_item(s, 'drama')", "Action|Docudrama", 0),
        ("has_item(s, 'cable tv')", '{TV,"Cable TV"}', 1),
        ("item_count(s)", "['a b', 'c', '']", 2),
    ],
)
def test_a_function_of_strings_gives_its_value(text, cell, expected):
    assert value(text, cell) == expected


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_local_times_are_the_standard_librarys(zone):
    seconds = np.random.default_rng(0).integers(0, 4e9, 2000).tolist()
    times = pl.DataFrame({"s": [datetime.fromtimestamp(one, UTC).replace(tzinfo=None) for one in seconds]})
    node = parse(f"60 * hour(in_zone(s, '{zone}')) + minute(in_zone(s, '{zone}'))", {"s": "datetime"})
    local = (datetime.fromtimestamp(one, ZoneInfo(zone)) for one in seconds)
    assert Formulas({"x": node}, {}).transform(times)["x"].to_list() == [
        60 * t.hour + t.minute for t in local
    ]


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../etc/passwd", "America", ""])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(UserError, match="time zone"):
        parse(f"hour(in_zone(s, '{zone}'))", {"s": "datetime"})


def test_calendar_parts_are_in_the_columns_own_zone_in_sql_too(tmp_path):
    moments = pl.Series(np.random.default_rng(0).integers(1.6e15, 1.7e15, 600)).cast(pl.Datetime("us", "UTC"))
    rows = pl.DataFrame({"at": moments.dt.convert_time_zone("America/New_York")})
    hour = rows["at"].dt.hour()
    fs = AutoFS(trials=2, use=["calendar"], jobs=0, cv=2).fit(rows.to_pandas(), (hour >= 9).to_numpy())
    fs.save(tmp_path / "p.autofs")
    exported = in_duckdb(autofs("export", tmp_path / "p.autofs", "--to", "sql").out, rows)
    assert (
        exported["at_local_hour"].to_list() == fs.transform(rows)["at_local_hour"].to_list() == hour.to_list()
    )


@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("plugin", ["text", "text_model"])
def test_one_deciding_word_is_found_in_any_script(script, plugin):
    (space, word, others), random = SCRIPTS[script], np.random.default_rng(0)
    y = random.random(700) < 0.5
    texts = [
        space.join(random.permutation([*random.choice(others.split(), 6), *[word] * int(one)])) for one in y
    ]
    rows = pl.DataFrame({"review": texts})
    fs = AutoFS(trials=2, use=[plugin], jobs=0, cv=2).fit(rows[:500], y[:500])
    assert fs.score(rows[500:], y[500:]) > 0.97


def test_runs_of_letters_read_answers_that_are_never_spelt_alike():
    random = np.random.default_rng(0)
    y = random.random(600) < 0.5
    typed = [
        "".join([*random.choice([*"abcdefgh"], 2), "midwest" if one else "pacific"]) + f"{i % 7}"
        for i, one in enumerate(y)
    ]
    model = TextModel().fit({"answer": typed[:400]}, y[:400])
    assert ((model.transform({"answer": typed[400:]}).to_series() > 0.5) == y[400:]).all()


def test_a_number_with_any_one_unit_is_a_number(tmp_path):
    sizes = range(1000, 1060)
    columns = {
        "engine": [f"{size} CC" for size in sizes],
        "beds": ["1 bedroom", "2 bedrooms"] * 30,
        "mileage": [f"{size / 40:.1f} {'kmpl' if size % 3 else 'km/kg'}" for size in sizes],
        "level": ["1 Low", "2 Medium", "3 High"] * 20,
    }
    pl.DataFrame(columns).write_csv(tmp_path / "cars.csv")
    assert read_table(tmp_path / "cars.csv").row(1) == (1001, 2, "25.0 kmpl", "2 Medium")
    assert "'Low'" not in (said := autofs("inspect", tmp_path / "cars.csv")).out + said.err
    assert read_table(tmp_path / "cars.csv", kinds={"mileage": "number"})["mileage"][4] == 25.1


def test_a_number_inside_untidy_text_and_the_part_of_a_code_are_found():
    random = np.random.default_rng(0)
    torque, speed, plant = (
        random.uniform(5, 30, 900).round(1),
        random.integers(1000, 5000, 900),
        random.integers(0, 9, 900),
    )
    rows = {
        "torque": [f"{a}@ {b:,}(kgm@ rpm)" for a, b in zip(torque, speed, strict=True)],
        "code": [f"{b % 13 * 77}-{'QWERTYUIO'[one]}-{b % 3}" for b, one in zip(speed, plant, strict=True)],
    }
    found = Text(max_features=4).fit(rows, speed / 1000 + np.sin(5 * plant)).formulas_
    assert "number_in(torque, 2)" in found and "target_mean_by(part(code, 2))" in found


def test_an_embedding_knows_words_that_training_never_saw():
    things = [
        f"the {thing} that came with order {number} was"
        for number, thing in enumerate(["coat", "dress"] * 20)
    ]
    good, bad = ["great", "lovely", "wonderful"], ["awful", "terrible", "ugly"]
    texts = [f"{thing} {words[i % 3]}" for words in (good, bad) for i, thing in enumerate(things)]
    model = Embedding().fit({"review": texts}, [1] * 40 + [0] * 40)
    superb, horrible = model.transform(
        {"review": [f"{things[0]} {word}" for word in ("superb", "horrible")]}
    ).to_series()
    assert superb > 0.5 > horrible


def test_an_embedding_keeps_its_revision_and_refuses_another_model():
    rows = {"review": [f"this is the text of review number {number}" for number in range(40)]}
    model = Embedding().fit(rows, [0, 1] * 20)
    assert len(model.get_state()["model"]["revision"]) == 40
    model.model_["probe"] = -model.model_["probe"]
    with pytest.raises(UserError, match="has changed since the fit"):
        model.transform(rows)


def test_a_folder_with_no_model_is_named(tmp_path):
    texts = [f"this is the text of review number {number}" for number in range(40)]
    with pytest.raises(UserError, match="did not load"):
        Embedding(str(tmp_path)).fit({"review": texts}, [0, 1] * 20)


def test_short_columns_of_noise_weigh_less_beside_a_long_text(monkeypatch):
    random = np.random.default_rng(0)
    words, worth = random.integers(0, 300, (1200, 20)), random.normal(size=300)
    y = worth[words].sum(axis=1) + random.normal(0, 2, 1200)
    long = {"review": [" ".join(f"word{one}" for one in row) for row in words]}
    names = ["".join(random.choice([*"abcdefghij"], 8)) for _ in range(400)]
    short = {f"maker {at}": random.choice(names, 1200) for at in range(4)}

    def error():
        return np.std(TextModel().fit_transform(long | short, y).to_numpy().ravel() - y)

    weighed = error()
    monkeypatch.setattr("autofs_plugins.models.words._SHORT_SCALES", (1.0,))
    assert weighed < 0.9 * error()
