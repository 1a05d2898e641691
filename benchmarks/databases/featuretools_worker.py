"""Runs in Featuretools' own environment: python featuretools_worker.py TASK_FOLDER ENTRY_JSON ROWS OUT"""

import json
import sys
import time
import warnings
from pathlib import Path

import featuretools as ft
import pandas as pd

warnings.simplefilter("ignore")
folder, entry, rows = Path(sys.argv[1]), json.loads(sys.argv[2]), pd.read_parquet(sys.argv[3])
tables = ft.EntitySet()
for name, table in entry["tables"].items():
    frame = pd.read_parquet(folder / table["file"])
    tables.add_dataframe(frame, name, table["primary_key"], time_index=table["time_column"])
for name, table in entry["tables"].items():
    for key, parent in table["foreign_keys"].items():
        tables.add_relationship(parent, entry["tables"][parent]["primary_key"], name, key)
((key, entity),) = entry["label_foreign_keys"].items()
cutoffs = pd.DataFrame(
    {"instance_id": rows[key], "time": rows[entry["time_column"]], "row": range(len(rows))}
)
started = time.monotonic()
matrix, _ = ft.dfs(
    entityset=tables,
    target_dataframe_name=entity,
    cutoff_time=cutoffs,
    max_depth=2,
    include_cutoff_time=False,
)
print(time.monotonic() - started)
matrix = matrix.sort_values("row").drop(columns="row").reset_index(drop=True)
matrix.set_axis([f"f{i}" for i in range(matrix.shape[1])], axis=1).to_parquet(sys.argv[4])
