"""Each command and Python call, beside the least that polars, DuckDB and LightGBM need for the same job."""
