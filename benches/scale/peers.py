"""usearch and Chroma on the 100,000 real vectors that the scale benchmark leaves in its folder.

pip install usearch chromadb
python benches/scale/peers.py /tmp/scale
"""

import multiprocessing
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

REAL = 100_000
DIMENSION = 384
WANTED_RECALL = 0.98
WIDTHS = [16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024]

numpy = import_module("numpy")
Vectors = Any
Search = Callable[[Vectors], list[int]]


class Peer(Protocol):
    library: str

    def build(self, vectors: Vectors, folder: Path) -> None: ...
    def open(self, folder: Path, width: int) -> Search: ...


class Usearch:
    library = "usearch"

    def build(self, vectors: Vectors, folder: Path) -> None:
        index = import_module("usearch.index").Index(ndim=DIMENSION, metric="ip", dtype="f32")
        index.add(numpy.arange(len(vectors)), vectors)
        index.save(str(folder / "index"))

    def open(self, folder: Path, width: int) -> Search:
        index = import_module("usearch.index").Index.restore(str(folder / "index"), view=True)
        index.expansion_search = width
        return lambda query: [int(key) for key in index.search(query, 10).keys]


class Chroma:
    library = "chromadb"

    def client(self, folder: Path) -> Any:
        chromadb = import_module("chromadb")
        return chromadb.PersistentClient(str(folder), chromadb.Settings(anonymized_telemetry=False))

    def build(self, vectors: Vectors, folder: Path) -> None:
        collection = self.client(folder).create_collection("vectors", metadata={"hnsw:space": "cosine"})
        for start in range(0, len(vectors), 5000):
            collection.add([str(key) for key in range(start, start + 5000)], vectors[start : start + 5000])

    def open(self, folder: Path, width: int) -> Search:
        collection = self.client(folder).get_collection("vectors")
        collection.modify(configuration={"hnsw": {"ef_search": width}})
        return lambda query: [int(key) for key in collection.query([query], n_results=10, include=[])["ids"][0]]


def resident_megabytes() -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024


def load(file: Path) -> Vectors:
    return numpy.fromfile(file, dtype="<f4").reshape(-1, DIMENSION)


def build(peer: Peer, file: Path, folder: Path) -> float:
    vectors = load(file)[:REAL]
    import_module(peer.library)
    began = time.perf_counter()
    peer.build(vectors, folder)
    return time.perf_counter() - began


def ask(peer: Peer, folder: Path, width: int, queries: Vectors, truths: list[set[int]]) -> dict[str, float]:
    import_module(peer.library)
    before, began = resident_megabytes(), time.perf_counter()
    search = peer.open(folder, width)
    search(queries[0])
    opening, times, found = time.perf_counter() - began, [], 0
    for query, truth in zip(queries, truths, strict=True):
        began = time.perf_counter()
        nearest = search(query)
        times.append(time.perf_counter() - began)
        found += len(truth.intersection(nearest))
    return {
        "recall": found / (10 * len(truths)),
        "query ms": 1e3 * statistics.median(times),
        "open and first query ms": 1e3 * opening,
        "resident MB": resident_megabytes() - before,
    }


def main() -> None:
    file = Path(sys.argv[1]) / "vectors.f32"
    vectors = load(file)
    queries = vectors[REAL:]
    truths = [set(numpy.argpartition(-(vectors[:REAL] @ query), 10)[:10].tolist()) for query in queries]
    peers: list[Peer] = [Usearch(), Chroma()]
    for peer in peers:
        # A new process for each step, so that opening and memory are measured from nothing.
        with tempfile.TemporaryDirectory() as name, multiprocessing.get_context("spawn").Pool(1, None, (), 1) as pool:
            seconds = pool.apply(build, (peer, file, Path(name)))
            for width in WIDTHS:
                figures = pool.apply(ask, (peer, Path(name), width, queries, truths))
                if figures["recall"] >= WANTED_RECALL:
                    break
            disk = sum(path.stat().st_size for path in Path(name).rglob("*")) / 1e6
            figures |= {"search width": width, "build s": seconds, "disk MB": disk}
            version = import_module(peer.library).__version__
            print(peer.library, version, ", ".join(f"{key} {value:.3f}" for key, value in figures.items()))


if __name__ == "__main__":
    main()
