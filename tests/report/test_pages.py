"""The pages, in a real browser at the widths of a desktop and a phone."""

import csv
import json
import shutil

import numpy as np
import polars as pl
import pytest
from running import QUICK, autofs, houses, saved
from sklearn import config_context

from autofs import AutoFS, run
from autofs.report import notebook_summary, write_report

SCRIPT, LABEL = "<script>alert(1)</script>", '=HYPERLINK("x")<img src=x>'
HOSTILE = {"rooms": SCRIPT, "people": "[red]", "floors": "$x$", "town": 'a"; DROP TABLE', "seen": "=1+1"}
REASON = "<b>Crowding</b> sets the price."
WIDTHS = (1280, 360)
OFFLINE = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
OFFLINE += ["--disable-component-update", "--disable-sync"]


def fitted(folder, table, *flags):
    ran = autofs("fit", saved(table, folder / "t.parquet"), "--out", folder / "run", *QUICK, *flags)
    assert ran.code == 0, ran.err
    (folder / "printed.txt").write_text(ran.out + ran.err, encoding="utf-8")
    return folder / "run"


def summary_of(folder):
    return json.loads((folder / "summary.json").read_bytes())


def edited(source, folder, **changes):
    shutil.copytree(source, folder)
    (folder / "summary.json").write_text(json.dumps({**summary_of(source), **changes}))
    return folder


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A regression whose names and categories are markup, and in which a plugin fails."""
    table = houses().with_columns(town="<i>" + pl.col("town")).rename({**HOSTILE, "y": "</title><u>y"})
    failing = ["--set", f"selectors.{LABEL.replace('=', '+')}={{plugin: dscofs, density: -1}}"]
    flags = ["--target", "</title><u>y", "--use", "arithmetic", "--trials", 4, *failing]
    return fitted(tmp_path_factory.mktemp("[hostile]"), table, *flags)


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield (browser := playwright.chromium.launch(executable_path=path, args=OFFLINE))
        browser.close()


@pytest.fixture
def show(browser):
    """Open a page, unfold it, and hold it to what every page must do."""
    page = browser.new_page()

    def opened(path):
        heard = []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: heard.append(what))
        page.on("request", lambda request: request.is_navigation_request() or heard.append(request))
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        for width in WIDTHS:
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert heard == []
        assert page.locator("script, img, u").count() == 0
        return page

    yield opened
    page.close()


def test_the_report_tells_the_whole_run_and_names_stay_text(hostile, show):
    page, summary = show(hostile / "report.html"), summary_of(hostile)
    assert page.inner_text("h1") == "Better than the raw columns"
    assert all(f"{end:+.1%}" in page.inner_text(".lead") for end in summary["holdout"]["interval"])
    sections = [section.get_attribute("id") for section in page.locator("section").all()]
    assert (
        " ".join(sections)
        == "warnings use reasons verdict gains features dropped leaderboard effects reproduce"
    )
    cards = {card.locator("h4").inner_text(): card for card in page.locator(".card").all()}
    assert set(cards) == {feature["name"] for feature in summary["features"]} > set(HOSTILE.values())
    for feature in summary["features"]:
        card = cards[feature["name"]]
        worth = f"{feature['importance']:.1%}" if feature["gain"] is None else f"{abs(feature['gain']):.1%}"
        facts = (feature["plugin"], worth, f"{feature['stability']:.0%}")
        assert all(
            fact in card.inner_text() for fact in (*facts, feature["formula"] * (feature["plugin"] != "raw"))
        )
        assert card.locator(".plot circle, .plot i").count() > 2
    assert "<i>town" in cards[HOSTILE["town"]].inner_text()
    assert page.title().startswith("</title><u>y")
    assert "<img src" in page.inner_text("tr.failed")
    assert page.locator("#progress circle.chosen").count() == 1
    assert page.text_content("#recipe") == (hostile / "recipe.yaml").read_text(encoding="utf-8")


def test_names_stay_text_in_the_terminal_and_the_leaderboard(hostile):
    printed = (hostile.parent / "printed.txt").read_text(encoding="utf-8")
    assert SCRIPT in printed and "[red]" in printed
    inspected = autofs("inspect", hostile.parent / "t.parquet").out
    assert all(name in inspected for name in HOSTILE.values())
    with (hostile / "leaderboard.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert any(row["selector"].startswith("'+HYPERLINK") for row in rows)
    texts = [cell for row in rows for name, cell in row.items() if name not in ("score", "gain")]
    assert not [cell for cell in texts if cell.lstrip().startswith(("=", "+", "-", "@"))]


@pytest.mark.parametrize(
    ("task", "flags", "words"),
    [
        ("binary", ["--target", "y", "--use", "linear", "--trials", 1], "the share of rows where y is dear"),
        ("multiclass", ["--target", "y", "--use", "linear", "--trials", 1], "the share of each class"),
        ("regression", ["--use", "variance", "--trials", 2], "how the feature's values are spread"),
    ],
)
def test_each_task_has_its_plots(task, flags, words, tmp_path, show):
    gappy = pl.when(pl.col("floors") > 1).then(pl.col("rooms", "town", "seen"))
    folder = fitted(tmp_path, houses(300, task).with_columns(gappy), *flags)
    page, summary = show(folder / "report.html"), summary_of(folder)
    assert words in page.inner_text("#features")
    assert page.locator(".card:has(polyline, .bars i)").count() == len(summary["features"])
    assert ("plugins untested" in page.inner_text("h1")) == (summary["trials"] == 1)
    assert ("Importance" in page.inner_text("#features")) == (summary["target"] is not None)
    assert ("autofs predict" in page.inner_text("#commands")) == (summary["target"] is not None)


def test_a_models_reasons_and_costs_are_shown(hostile, tmp_path, show):
    features = [{**feature, "reason": REASON} for feature in summary_of(hostile)["features"]]
    dropped = [
        {"name": "age", "formula": "age", "plugin": "raw", "importance": None, "reason": "It is <idle>."}
    ]
    usage = {"llm_calls": 3, "llm_input_tokens": 12000, "llm_cost_usd": None}
    page = show(
        write_report(edited(hostile, tmp_path / "run", features=features, dropped=dropped, usage=usage))
    )
    assert page.locator("blockquote").first.inner_text() == REASON
    assert "It is <idle>." in page.inner_text("#dropped")
    assert page.locator("#usage dd").all_inner_texts() == ["3", "12,000", "unknown"]


def test_a_very_wide_run_makes_a_small_page(hostile, tmp_path, show):
    names = ["*", "^a$", "x" * 5000, *(f"gene_{i}" for i in range(5000))]
    features = [{"name": name, "formula": name, "plugin": "raw"} for name in names]
    warnings = [{"kind": kind, "column": None, "message": "Odd."} for kind in ["constant"] * 5000 + ["leak"]]
    folder = edited(
        hostile, tmp_path / "run", features=features, dropped=features, warnings=warnings, target="y"
    )
    values = np.random.default_rng(0).normal(size=(len(names) + 1, 60))
    pl.DataFrame(dict(zip([*names, "y"], values, strict=True))).write_parquet(folder / "features.parquet")
    page = show(write_report(folder))
    assert (folder / "report.html").stat().st_size < 400_000
    assert page.locator(".card h4").all_inner_texts()[:2] == ["*", "^a$"]
    assert "summary.json lists 4,643 more" in page.inner_text("#features")
    assert page.locator(".warnings li").first.inner_text().startswith("LEAK")


def test_the_comparison_has_a_page_too(hostile, tmp_path, show):
    recipe = {
        "data": {"path": str(hostile.parent / "t.parquet"), "target": "</title><u>y"},
        "selectors": {LABEL: {"plugin": "mrmr"}, "variance": {}, "bad": {"plugin": "dscofs", "density": -1}},
        "evaluator": "linear",
        "compare": {"splits": 2, "sizes": [1, 3]},
    }
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    ran = autofs("compare", tmp_path / "recipe.yaml", "--out", tmp_path / "out")
    assert ran.code == 0 and LABEL in ran.out
    page = show(tmp_path / "out/comparison.html")
    best = json.loads((tmp_path / "out/comparison.json").read_bytes())["selectors"][0]
    assert page.inner_text("h1").startswith(best["name"])
    assert page.locator("#curves circle").count() == 4
    assert LABEL in page.inner_text("#leaderboard") and "bad was not compared" in page.inner_text("main")
    assert all(name in page.inner_text("#choices") for name in HOSTILE.values())
    assert set(pl.read_csv(tmp_path / "out/comparison.csv")["selector"]) == {f"'{LABEL}", "variance"}


def test_the_command_rebuilds_the_same_page_without_the_data(hostile, tmp_path):
    folder = tmp_path / "run"
    shutil.copytree(hostile, folder, ignore=shutil.ignore_patterns("report.html", "*.autofs", "*.log"))
    assert autofs("report", folder).out.strip() == str(folder / "report.html")
    assert (folder / "report.html").read_bytes() == (hostile / "report.html").read_bytes()


@pytest.mark.parametrize("name", ["summary.json", "leaderboard.csv", "features.parquet"])
def test_a_missing_or_damaged_file_is_a_plain_error(name, hostile, tmp_path):
    folder = shutil.copytree(hostile, tmp_path / "run")
    (folder / name).write_text("a,b\n1,2")
    assert "damaged" in (ran := autofs("report", folder)).err and ran.code == 2
    (folder / name).unlink()
    assert f"There is no {name}" in (ran := autofs("report", folder)).err and ran.code == 2
    assert (folder / "report.html").read_bytes() == (hostile / "report.html").read_bytes()


def test_a_summary_that_lacks_a_field_is_a_plain_error(hostile, tmp_path):
    path = shutil.copytree(hostile, tmp_path / "run") / "summary.json"
    path.write_bytes(path.read_bytes().replace(b'"folds"', b'"parts"'))
    assert "damaged" in (ran := autofs("report", path.parent)).err and ran.code == 2


def test_a_notebook_shows_the_outcome_once_there_is_one(hostile):
    table = houses(100).rename(HOSTILE)
    fs = AutoFS(trials=1, use=["linear"], jobs=0, settings={"search.folds": 2})
    assert "raw columns" not in fs._repr_mimebundle_()["text/html"]
    shown = fs.fit(table, "y")._repr_mimebundle_()["text/html"]
    assert shown == fs._repr_html_() == notebook_summary(fs.summary_)
    assert "with plugins untested" in shown and "&lt;script&gt;" in shown and "<script>" not in shown
    with config_context(display="text"):
        assert list(fs._repr_mimebundle_()) == ["text/plain"]
    assert "Better than the raw columns" in run(hostile / "recipe.yaml", hostile)._repr_html_()
