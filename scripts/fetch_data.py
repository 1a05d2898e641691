"""Download the two tables of recipes/llm4fs that are too large to ship, or have no open licence.

python scripts/fetch_data.py [bank] [give_me_credit]
"""

import io
import sys
from pathlib import Path
from urllib.request import urlopen
from zipfile import ZipFile

import pandas as pd
from sklearn.datasets import fetch_openml

OUT = Path(__file__).resolve().parent.parent / "recipes" / "data" / "fetched"
BANK = "https://archive.ics.uci.edu/static/public/222/bank+marketing.zip"


def bank() -> pd.DataFrame:
    with urlopen(BANK, timeout=60) as reply:
        inner = ZipFile(io.BytesIO(reply.read())).read("bank.zip")
    return pd.read_csv(ZipFile(io.BytesIO(inner)).open("bank-full.csv"), sep=";")


def give_me_credit() -> pd.DataFrame:
    return fetch_openml(data_id=45577, as_frame=True).frame


TABLES = {"bank": bank, "give_me_credit": give_me_credit}


def main(names: list[str]) -> None:
    if not {*names} <= TABLES.keys():
        sys.exit(__doc__)
    OUT.mkdir(exist_ok=True)
    for name in names or TABLES:
        try:
            TABLES[name]().to_parquet(OUT / f"{name}.parquet")
        except OSError as error:
            sys.exit(f"{name} could not be downloaded: {error}")
        print(f"Wrote {OUT / name}.parquet")


if __name__ == "__main__":
    main(sys.argv[1:])
