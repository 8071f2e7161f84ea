"""A Dataset through penstock.Loader, beside DataLoader at its best number of workers.

FOLDER holds class folders of photos. The contestants take turns. Figures are rows a second.
"""

import argparse
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import penstock
import torch
from peers import SIDE, torchvision_transform
from PIL import Image, ImageOps
from torch.nn.utils.rnn import pad_sequence
from torch.utils import data
from torchvision import io, tv_tensors

CORES = len(os.sched_getaffinity(0))


@dataclass
class Rows:
    count: int
    row: Callable[[int], Any]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> Any:
        return self.row(index)


@dataclass
class Contest:
    ours: Rows
    theirs: Rows
    batch: int = 64
    options: dict[str, Any] = field(default_factory=dict)
    collate: Any = None
    step: int = 0  # turns of a Python loop for each batch


def photo_contests(folder: Path, scratch: Path) -> dict[str, Contest]:
    files = sorted(map(str, folder.glob("*/*")))
    masks = [str(scratch / f"{row}.png") for row in range(len(files))]
    for file, mask in zip(files, masks, strict=True):
        image = ImageOps.exif_transpose(Image.open(file))
        regions = image.convert("L").resize((12, 9)).resize(image.size, Image.Resampling.BILINEAR)
        regions.point(lambda level: level // 48).convert("P").save(mask, icc_profile=None)
    transform = torchvision_transform(augment=True)

    def by_torchvision(row: int) -> Any:
        return transform(io.decode_image(files[row], "RGB")), row

    def with_mask(row: int) -> Any:
        image = tv_tensors.Image(io.decode_image(files[row], "RGB", apply_exif_orientation=True))
        return tuple(transform(image, tv_tensors.Mask(io.decode_image(masks[row]))))

    def by_pillow(row: int) -> Any:
        return transform(Image.open(files[row]).convert("RGB")), row

    rows = partial(Rows, len(files))
    named = rows(lambda row: (penstock.ImageFile(files[row]), row))
    masked = rows(lambda row: (penstock.ImageFile(files[row]), penstock.MaskFile(masks[row])))
    augment = {"size": SIDE, "augment": True}
    return {
        "ImageFile": Contest(named, rows(by_torchvision), options=augment),
        "ImageFile, a step in Python": Contest(
            named, rows(by_torchvision), options=augment, step=10**6
        ),
        "ImageFile and MaskFile": Contest(masked, rows(with_mask), options=augment),
        "Pillow, unchanged": Contest(rows(by_pillow), rows(by_pillow)),
        "Pillow, thread_safe": Contest(
            rows(by_pillow), rows(by_pillow), options={"thread_safe": True}
        ),
    }


def array_contests() -> dict[str, Contest]:
    random = np.random.default_rng(0)
    contests = {}
    pad = partial(pad_sequence, batch_first=True)
    for longest, batch in ((512, 64), (64, 16), (4096, 64)):
        arrays = [random.integers(0, 50_000, n) for n in random.integers(20, longest, 20_000)]
        tensors = list(map(torch.from_numpy, arrays))
        ours, theirs = (Rows(20_000, rows.__getitem__) for rows in (arrays, tensors))
        contests[f"tokens to {longest}, batches of {batch}"] = Contest(
            ours, theirs, batch, {"pad": 0}, pad
        )
        if longest == 512:
            contests["tokens, a step in Python"] = Contest(
                ours, theirs, batch, {"pad": 0}, pad, 20_000
            )
    for shape, batch in (((16,), 256), ((16,), 16), ((3, 32, 32), 64)):
        values = random.random((20_000, *shape), np.float32)
        rows = Rows(len(values), partial(lambda array, row: (array[row], row), values))
        contests[f"arrays of {shape}, batches of {batch}"] = Contest(rows, rows, batch)
    rows = Rows(
        20_000, data.TensorDataset(torch.rand(20_000, 16), torch.arange(20_000)).__getitem__
    )
    contests["TensorDataset, batches of 256"] = Contest(rows, rows, 256)
    return contests


def rate(loader: Iterable[Any], contest: Contest) -> float:
    start, rows = time.perf_counter(), 0
    while time.perf_counter() - start < 0.5:
        for _ in loader:
            for _ in range(contest.step):
                pass
        rows += len(contest.ours)
    return rows / (time.perf_counter() - start)


def compare(name: str, contest: Contest, turns: int) -> None:
    ours = penstock.Loader(contest.ours, contest.batch, framework="torch", **contest.options)
    peers = [
        data.DataLoader(
            contest.theirs,
            contest.batch,
            shuffle=True,
            collate_fn=contest.collate,
            **(
                {
                    "num_workers": count,
                    "persistent_workers": True,
                    "multiprocessing_context": "fork",
                }
                if count
                else {}
            ),
        )
        for count in (0, CORES, CORES + 1)
    ]
    best = max(peers, key=lambda peer: max(rate(peer, contest) for _ in range(2)))
    scores = [(rate(ours, contest), rate(best, contest)) for _ in range(turns)]
    mine, theirs = map(statistics.median, zip(*scores, strict=True))
    ratio = statistics.median(one / other for one, other in scores)
    print(f"{name:<40}{mine:10.0f}{theirs:12.0f}{best.num_workers:8}{ratio:8.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--only", default="", help="those whose names have this text")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # of forks, and of more workers than cores
    torch.set_num_threads(1)
    print(f"{'':<40}{'Penstock':>10}{'DataLoader':>12}{'workers':>8}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as scratch:
        for name, contest in (
            array_contests() | photo_contests(options.folder, Path(scratch))
        ).items():
            if options.only in name:
                compare(name, contest, options.turns)


if __name__ == "__main__":
    main()
