"""Where jobs run: the dispatcher, local worker processes and Dask."""
