"""Large tables, kills, unruly plugins and a Dask cluster."""
