"""`densigraph cluster` on GPS points of three times the memory that its two workers may use."""

import json
import re
import resource
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import typer
from pyarrow import parquet

from benchmarks.dask_processes import DaskProcesses
from benchmarks.shapes import generator
from densigraph.algorithms.dbscan import density_clusters
from densigraph.algorithms.points.space import PointSpace
from densigraph.algorithms.workers import Workers
from densigraph.app.distributed.worker import dask_setup

_FILE_ROWS, _EPS_M, _MIN_PTS = 1_000_000, 50.0, 10


def write_places(folder: Path, files: int) -> None:
    """Two thousand towns of uneven size astride the date line, and a tenth of noise."""
    rng, corners = generator(), ((-20, 160), (20, 200))
    towns, spreads = rng.uniform(*corners, (2000, 2)), rng.uniform(0.01, 0.1, (2000, 1))
    folder.mkdir()
    for number in range(files):
        town = (2000 * rng.random(_FILE_ROWS) ** 2).astype(int)
        places = towns[town] + spreads[town] * rng.normal(size=(_FILE_ROWS, 2))
        places[::10] = rng.uniform(*corners, (_FILE_ROWS // 10, 2))
        table = pa.table({"lat": places[:, 0], "lon": (places[:, 1] + 180) % 360 - 180})
        path = folder / f"{number:05}.parquet"
        parquet.write_table(table, path, row_group_size=100_000, use_dictionary=False)


def check_strip(output: Path) -> int:
    """Cluster the strip along the equator in memory, compare, and return its number of points."""
    strip = parquet.read_table(output, filters=pc.abs(pc.field("lat")) < 0.2)
    places = np.column_stack([strip["lat"], strip["lon"]])
    found = density_clusters(PointSpace(places, "haversine"), _EPS_M, _MIN_PTS, Workers())
    inner, labels = np.abs(places[:, 0]) < 0.19, strip["cluster"].to_numpy()
    assert np.array_equal(
        found.is_core[inner], np.array(pc.equal(strip["pointType"], "core"))[inner]
    )
    assert np.array_equal(found.labels[inner] < 0, labels[inner] < 0)
    pairs = np.unique(np.column_stack([found.labels, labels])[found.is_core], axis=0)
    assert len(pairs) == len(found.sizes), "a cluster of the strip has two labels"
    return len(places)


def main(worker_mib: int = 450) -> None:
    """Needs about 30 times `worker_mib` of room in the temporary folder."""
    files = -(-3 * 2 * worker_mib * 2**20 // (16 * _FILE_ROWS))
    with tempfile.TemporaryDirectory() as name, closing(DaskProcesses(Path(name))) as dask:
        folder, output = Path(name, "places"), Path(name, "labelled")
        write_places(folder, files)
        dask_setup(None)  # compiling takes more memory than these workers have
        dask.add_workers(2, "--nanny", f"--memory-limit={worker_mib}MiB")
        workers = set(dask.client.nthreads())
        command = f"-m app cluster {folder} -o {output} --scheduler {dask.address} --json"
        options = f"-p dbscan --eps {_EPS_M} --min-pts {_MIN_PTS}"
        print(
            json.loads(subprocess.check_output([sys.executable, *f"{command} {options}".split()]))
        )
        states = dask.client.run(Path("/proc/self/status").read_text)
        assert set(states) == workers, "a worker passed its limit, and was restarted"
        peaks = [int(re.findall(r"VmHWM:\s*(\d+)", state)[0]) >> 10 for state in states.values()]
        own = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
        print(f"{16 * files * _FILE_ROWS >> 20} MiB of coordinates; limits of 2 x {worker_mib} MiB")
        print(f"peak MiB: the workers {peaks}, the command {own}")
        print(f"a strip of {check_strip(output):,} points agrees with a run in memory")


if __name__ == "__main__":
    typer.run(main)
