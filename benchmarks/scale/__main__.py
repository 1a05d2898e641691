"""python -m benchmarks.scale [tall] [wide] [growth] [kills] [worker_kills] [unruly] [speedup] [slots]"""

import sys
import tempfile
from pathlib import Path

from benchmarks.scale import cluster, sizes, survival

PARTS = {
    "tall": sizes.tall,
    "wide": sizes.wide,
    "growth": sizes.growth,
    "kills": survival.kills,
    "worker_kills": survival.worker_kills,
    "unruly": survival.unruly,
    "speedup": cluster.speedup,
    "slots": cluster.slots,
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(PARTS):
        sys.exit(__doc__)
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name}: {PARTS[name](Path(folder))}", flush=True)
