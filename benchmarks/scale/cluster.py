"""A real Dask scheduler on loopback."""

from __future__ import annotations

from pathlib import Path

import polars as pl
from distributed import Client, LocalCluster, get_task_stream

from benchmarks.judging import measure
from benchmarks.scale.fitting import command, install_unruly, table

_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}


def speedup(folder: Path) -> str:
    """The same trials on one single-threaded worker, on two, and locally."""
    source, seconds, scores = table(folder, 8000, 12), {}, {}
    flags = ("--trials", 8, "--use", "arithmetic", "--use", "target_stats", "--set", "search.folds=4")
    for workers in (1, 2):
        with LocalCluster(
            n_workers=workers, threads_per_worker=1, env={"POLARS_MAX_THREADS": "1"}, **_LOOPBACK
        ) as cluster:
            # A standing cluster has imported its libraries already.
            with Client(cluster, set_as_default=False) as client:
                client.run(__import__, "autofs.screening.screen")
            out = folder / str(workers)
            seconds[workers] = measure(
                command(source, out, *flags, "--cluster", cluster.scheduler_address)
            ).seconds
        scores[workers] = pl.read_csv(out / "leaderboard.csv")["score"].to_list()
    measure(command(source, folder / "local", *flags))
    same = scores[1] == scores[2] == pl.read_csv(folder / "local/leaderboard.csv")["score"].to_list()
    return (
        f"two workers are {seconds[1] / seconds[2]:.2f} times as fast as one; same scores as locally: {same}"
    )


def slots(folder: Path, nap: float = 3.0) -> str:
    """How busy 32 slots stay, from the first sleeping job's start to the last one's."""
    install_unruly(folder)
    flags = [
        "--trials",
        90,
        "--use",
        "naps",
        "--use",
        "linear",
        "--set",
        f"representations.naps.seconds={nap}",
    ]
    flags += ["--set", "search.folds=4", "--set", "search.require=naps"]
    with (
        LocalCluster(n_workers=2, threads_per_worker=16, **_LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
        get_task_stream(client) as stream,
    ):
        measure(
            command(table(folder, 100, 9), folder / "run", *flags, "--cluster", cluster.scheduler_address)
        )
    spans = [(part["start"], part["stop"]) for task in stream.data for part in task["startstops"]]
    # The first trial runs alone, as all others are compared with it, and so do the two final fits.
    naps = sorted(span for span in spans if span[1] - span[0] >= nap)[4:-2]
    begin, end = naps[0][0], naps[-1][0]
    busy = sum(min(stop, end) - start for start, stop in naps)
    return f"32 slots were {busy / (32 * (end - begin)):.0%} busy over {len(naps)} jobs of {nap:g} s"
