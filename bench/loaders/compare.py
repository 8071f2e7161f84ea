"""penstock-feed beside other image loaders, each at its best number of workers.

FOLDER holds class folders of images. The contestants take turns.
"""

import argparse
import io
import json
import os
import socket
import statistics
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

ENVIRONMENTS = {
    "torchvision.io": "torch",
    "Pillow": "torch",
    "tf.data": "tensorflow",
    "DALI": "dali",
    "MindSpore": "mindspore",
}
TRANSFORMS = {"centre": [], "augment": ["--augment"]}
FASHION = "/usr/share/datasets/fashion-mnist"
CORES = len(os.sched_getaffinity(0))

Measure = Callable[[], float]


def output_of(*command: object) -> list[str]:
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{command} failed:\n{result.stderr}")
    return result.stdout.splitlines()


def number_from(*command: object) -> float:
    return float(output_of(*command)[-1])


def python_in(environment: str) -> Path:
    here = Path(__file__).parent
    (prefix,) = output_of(
        here.parents[1] / "dev", "environment", here / f"environments/{environment}.yml"
    )
    return Path(prefix, "bin/python")


def feed(build: Path, *arguments: object, epochs: slice = slice(1, 4)) -> float:
    """Rows a second over these epochs."""
    command = [build / "examples/feed/penstock-feed", *arguments, "--json", "--epochs", epochs.stop]
    lines = [json.loads(line) for line in output_of(*command)][epochs]
    return float(sum(line["rows"] for line in lines) / sum(line["seconds"] for line in lines))


def peer_at_its_best(name: str, folder: Path, transform: str) -> Measure:
    python = python_in(ENVIRONMENTS.get(name, "torch"))
    run = partial(
        number_from, python, Path(__file__).with_name("peers.py"), name, folder, transform
    )
    # MindSpore refuses more workers than cores.
    counts = [CORES] if name == "MindSpore" else [CORES, CORES + 1, 2 * CORES]
    return partial(run, max(counts, key=run) if len(counts) > 1 else CORES)


def contest(title: str, ours: Measure, others: dict[str, Measure], turns: int) -> None:
    print(f"\n{title}: images a second, and Penstock's ratio; medians of {turns} turns")
    scores = [[measure() for measure in (ours, *others.values())] for _ in range(turns)]
    for column, name in enumerate(["Penstock", *others]):
        rate = statistics.median(turn[column] for turn in scores)
        ratio = statistics.median(turn[0] / turn[column] for turn in scores)
        print(f"  {name:<24}{rate:10.0f}{ratio:8.2f}x", flush=True)


@contextmanager
def valkey_server() -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["valkey-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            if not any(b"Ready to accept" in line for line in server.stdout or ()):
                sys.exit("valkey-server did not start")
            yield port
        finally:
            server.kill()


def valkey_benchmark(port: int, keys: int) -> float:
    """Its best rate of GETs, for as many values of an image's size."""

    def rate(*options: object) -> float:
        command = ["valkey-benchmark", "-h", "127.0.0.1", "-p", port, "--csv", "-d", 224 * 224 * 3]
        return float(output_of(*command, "-r", keys, "-n", 20 * keys, *options)[-1].split('"')[3])

    rate("-t", "set", "-c", 2)
    return max(
        rate("-t", "get", "-c", clients, "-P", depth)
        for clients, depth in ((2, 1), (2, 16), (50, 1))
    )


def compare_caches(build: Path, folder: Path, turns: int) -> None:
    def tensorflow(name: str) -> dict[str, Measure]:
        python, script = (
            python_in("tensorflow"),
            Path(__file__).with_name("peers.py"),
        )
        return {name: partial(number_from, python, script, name, folder, "centre", CORES)}

    def warm(place: str, epochs: int) -> Measure:
        return partial(feed, build, folder, "--cache", place, epochs=slice(2, epochs))

    def cold(place: str) -> float:
        program = build / "examples/feed/penstock-feed"
        rate = feed(build, folder, "--cache", place, epochs=slice(0, 1))
        for line in (
            [] if place == "memory" else output_of(program, "--cache", place, "--list-caches")
        ):
            output_of(program, "--cache", place, "--remove-cache", line.split()[0])
        return rate

    with tempfile.TemporaryDirectory() as disk, valkey_server() as port:
        server = f"valkey://127.0.0.1:{port}"
        for place in ("memory", disk, server):
            uncached = partial(feed, build, folder, epochs=slice(0, 1))
            contest(f"first epoch, {place}", partial(cold, place), {"uncached": uncached}, turns)
        memcpy = partial(number_from, build / "bench/loader-limit", folder, "memcpy")
        contest(
            "from memory",
            warm("memory", 100),
            tensorflow("tf.data, cache()") | {"memcpy": memcpy},
            turns,
        )
        contest(
            "from disk, page cache warm", warm(disk, 50), tensorflow("tf.data, cache(file)"), turns
        )
        limit = partial(valkey_benchmark, port, len(list(folder.glob("*/*"))))
        contest("from Valkey", warm(server, 20), {"valkey-benchmark": limit}, turns)


def compare_shards(build: Path, folder: Path, turns: int) -> None:
    files = sorted(folder.glob("*/*"))
    with tempfile.TemporaryDirectory() as scratch:
        shards, count = Path(scratch), 6 * CORES
        for shard in range(count):
            with tarfile.open(shards / f"{shard}.tar", "w") as archive:
                for row in range(shard, len(files), count):
                    archive.add(files[row], f"{row}.jpg")
                    label = tarfile.TarInfo(f"{row}.cls")
                    label.size = 1
                    archive.addfile(label, io.BytesIO(b"0"))
        for transform, flags in TRANSFORMS.items():
            peer = {"webdataset": peer_at_its_best("webdataset", shards, transform)}
            contest(f"shards, {transform}", partial(feed, build, shards, *flags), peer, turns)


def compare_python(build: Path, folder: Path, turns: int) -> None:
    script = Path(__file__).with_name("python_loops.py")
    loop = partial(number_from, python_in("torch"), script)

    for flags in ([], ["--augment"], ["--cache", "memory"]):
        epochs = slice(1, 60 if "--cache" in flags else 3)
        others: dict[str, Measure] = {
            "penstock-feed": partial(feed, build, folder, *flags, epochs=epochs)
        }
        contest(
            " ".join(["photos", *flags]), partial(loop, "Penstock", folder, *flags), others, turns
        )
    for batch in (256, 64):
        flags = ["--normalize", "--batch", str(batch)]
        others = {"penstock-feed": partial(feed, build, FASHION, *flags, epochs=slice(1, 100))}
        for peer in ("DataLoader, torchvision", "DataLoader, tensors", "DataLoader, by batch"):
            run = partial(loop, peer, FASHION, *flags, "--workers")
            others[peer] = partial(run, max((0, CORES), key=run))
        contest(
            f"Fashion-MNIST, batches of {batch}",
            partial(loop, "Penstock", FASHION, *flags),
            others,
            turns,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--peers", nargs="*", default=list(ENVIRONMENTS), choices=ENVIRONMENTS)
    parser.add_argument("--caches", action="store_true", help="compare the caches instead")
    parser.add_argument("--python", action="store_true", help="compare Python loops instead")
    parser.add_argument("--shards", action="store_true", help="compare WebDataset shards instead")
    parser.add_argument("--datasets", action="store_true", help="compare Python data sets instead")
    options = parser.parse_args()
    build, folder = options.build, options.folder
    os.environ["PYTHONPATH"] = str(build / "examples/python/package")
    if options.datasets:
        script = Path(__file__).with_name("data_sets.py")
        os.execv(
            python_in("torch"), [python_in("torch"), script, folder, f"--turns={options.turns}"]
        )
    if options.shards:
        return compare_shards(build, folder, options.turns)
    if options.python:
        return compare_python(build, folder, options.turns)
    if options.caches:
        return compare_caches(build, folder, options.turns)

    for transform, flags in TRANSFORMS.items():
        others: dict[str, Measure] = {
            name: peer_at_its_best(name, folder, transform) for name in options.peers
        }
        others["the limit"] = partial(number_from, build / "bench/loader-limit", folder, transform)
        contest(transform, partial(feed, build, folder, *flags), others, options.turns)


if __name__ == "__main__":
    main()
