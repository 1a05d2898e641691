"""Write the measured tables into docs/unsupervised-results.md, between its markers, and draw the rank plot."""

from __future__ import annotations

import json
import re
from argparse import Namespace
from collections.abc import Iterable
from statistics import fmean

from matplotlib.figure import Figure

from benchmarks.markdown import table
from benchmarks.unsupervised import published, ranks
from benchmarks.unsupervised.methods import MAIN_METHODS, METHODS
from benchmarks.unsupervised.protocol import STAGES, Result
from benchmarks.unsupervised.sets import FIVE, SEVEN

Results = dict[str, dict[str, Result]]


def head(results: Results) -> list[str]:
    return ["", *results, "mean of five"]


def cells(found: list[Result | None]) -> list[str]:
    """ACC / NMI for each set, and then their mean over the first five. What is not known stays empty."""
    five = [r for r in found[: len(FIVE)] if r]
    whole = len(five) == len(found[: len(FIVE)])
    mean = Result(fmean(r.acc for r in five), fmean(r.nmi for r in five)) if whole else None
    return [f"{r.acc:.1f} / {r.nmi:.1f}" if r else "" for r in [*found, mean]]


def both(results: Results, title: str, key: str) -> list[str]:
    return [title, *cells([found.get(key) for found in results.values()])]


def floors_and(methods: Iterable[str]) -> list[tuple[str, str]]:
    return [("All columns", "all columns"), *((METHODS[name].title, f"default {name}") for name in methods)]


def blind() -> list[tuple[str, str]]:
    return [(f"{METHODS[name].title}, classes not given", f"blind {name}") for name in MAIN_METHODS]


def tuned(results: Results) -> str:
    """Ours, with the published figures in brackets."""
    keys = {"All columns": "all columns"} | {m.title: f"tuned {name}" for name, m in METHODS.items()}
    rows = []
    for title in keys | published.ACC:
        pairs = zip(SEVEN, published.ACC.get(title, ()), published.NMI.get(title, ()), strict=False)
        quoted = {name: Result(acc, nmi) for name, acc, nmi in pairs if acc and nmi}
        ours = both(results, title, keys.get(title, ""))[1:]
        theirs = [cell and f"({cell})" for cell in cells([quoted.get(name) for name in results])]
        rows.append([title, *(f"{a} {b}".strip() for a, b in zip(ours, theirs, strict=True))])
    return table(head(results), rows)


def ablations(results: Results) -> str:
    def similarity(key: str) -> list[str]:
        shares = [results[name][key].shared or 0 for name in results]
        return [
            "… feature similarity rate, %",
            *(f"{share:.0f}" for share in [*shares, fmean(shares[: len(FIVE)])]),
        ]

    rows = [both(results, "DSCOFS, no entry limit", "no entry limit"), similarity("no entry limit")]
    rows += [both(results, "DSCOFS, `density=0.1`", "tight entry limit"), similarity("tight entry limit")]
    rows += [both(results, "SPCA-Net, no training", "no network")]
    rows += [both(results, "SPCA-Net, shared parameters", "shared")]
    rows += [both(results, f"SPCA-Net, `stages={count}`", f"stages {count}") for count in STAGES]
    rows += [both(results, 'DSCOFS-CL, `solver="pam"`', "pam")]
    return table(head(results), rows)


def rows_of(text: str) -> dict[str, list[str]]:
    """A Markdown table's cells, by each row's title."""
    rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in text.strip().splitlines())
    return {title: cells for title, *cells in rows if title != "---"}


def merged(old: str, new: str) -> str:
    """The page's rows stay where nothing was measured."""
    before, (header, *rows) = rows_of(old), rows_of(new).items()
    return table(
        [header[0], *header[1]],
        ([title, *(cells if cells[0][:1].isdigit() else before.get(title, cells))] for title, cells in rows),
    )


def draw_ranks(tables: dict[str, str], args: Namespace) -> None:
    figure = Figure(figsize=(8, 6.4), layout="constrained")
    for axis, setting in zip(figure.subplots(2), ("default", "tuned"), strict=True):
        rows = rows_of(tables[setting])
        scores = {m.title: [float(cell.split()[0]) for cell in rows[m.title][:-1]] for m in METHODS.values()}
        ranks.plot(axis, setting.capitalize(), ranks.rank(scores))
    figure.savefig(args.docs / "images" / "unsupervised-ranks.png", dpi=90)


def speed_table(speed: dict[str, dict[str, float]]) -> str:
    rows = (
        [METHODS[m].title, *(f"{v:.{3 if v >= 10 else 2}g}" for v in row.values())]
        for m, row in speed.items()
    )
    return table(["", *speed["dscofs"]], rows)


def shapes_table(shapes: dict[str, dict[str, int]]) -> str:
    rows = ([level, *(str(hits[level]) for hits in shapes.values())] for level in shapes["dscofs"])
    return table(["noise", *(METHODS[m].title for m in shapes)], rows)


def run(args: Namespace) -> None:
    finished = {
        path.name.removesuffix(".set.json"): {
            key: Result(**r) for key, r in json.loads(path.read_text()).items()
        }
        for path in sorted(args.out.glob("*.set.json"))
    }
    if missing := set(SEVEN) - set(finished):
        raise SystemExit(
            f"No results for {', '.join(sorted(missing))}. Run the part 'quality' to its end first."
        )
    results = {name: finished.pop(name) for name in SEVEN}
    page = args.docs / "unsupervised-results.md"
    marked, text = (
        re.compile(r"<!-- table: ([\w-]+) -->(.*?)<!-- end -->", re.DOTALL),
        page.read_text("utf-8"),
    )
    tables = {name: old.strip() for name, old in marked.findall(text)}
    scores = {
        "default": table(head(results), (both(results, *row) for row in floors_and(METHODS) + blind())),
        "others": table(
            ["", *finished, "mean"],
            (both(finished, *row) for row in floors_and(["random", *MAIN_METHODS]) + blind()),
        ),
        "tuned": tuned(results),
    }
    tables |= {name: merged(tables[name], new) if args.methods else new for name, new in scores.items()}
    if not args.methods:
        tables["ablations"] = ablations(results)
    for part, make in {"speed": speed_table, "shapes": shapes_table}.items():
        if (file := args.out / f"{part}.json").exists():
            tables[part] = make(json.loads(file.read_text()))
    page.write_text(
        marked.sub(lambda m: f"<!-- table: {m[1]} -->\n{tables[m[1]]}\n<!-- end -->", text), "utf-8"
    )
    draw_ranks(tables, args)
