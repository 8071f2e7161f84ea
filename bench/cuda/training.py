"""ResNet-50 in mixed precision, fed by Penstock, by DataLoader, and from one resident batch.

All get random crops of 224 x 224 in batches of 256, on every usable core and then held to four.
DataLoader has pinned memory and lasting workers, sends bytes on a side stream, and normalizes on
the GPU. It runs with each of torchvision's decoders and two numbers of workers; the best counts.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import penstock
import torch
import torchvision
from PIL import Image
from torchvision.transforms import v2

BATCH, SIDE, CLASSES = 256, 224, 1000
WARM_UP, STEPS = 12, 48
ROWS = BATCH * (WARM_UP + STEPS)
Batch = tuple[torch.Tensor, torch.Tensor]


def make_photos(folder: Path) -> list[Path]:
    """JPEGs of an ImageNet photo's size, with as much detail at each scale."""
    random = np.random.default_rng(0)
    frequency = np.hypot(np.fft.fftfreq(375)[:, None], np.fft.rfftfreq(500)) + 1 / 500
    paths = [folder / f"{number}.jpg" for number in range(200)]
    for path in paths:
        planes = np.fft.irfft2(np.fft.rfft2(random.normal(size=(3, 375, 500))) / frequency)
        pixels = np.clip(128 + 60 * planes / planes.std(), 0, 255).astype(np.uint8)
        Image.fromarray(pixels.transpose(1, 2, 0)).save(path, quality=95)
    return paths


def link_an_epoch(photos: list[Path], folder: Path) -> None:
    for row, photo in enumerate(itertools.islice(itertools.cycle(photos), ROWS)):
        link = folder / str(row % CLASSES) / f"{row}.jpg"
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(photo.resolve())


class Trainer:
    def __init__(self) -> None:
        torch.backends.cudnn.benchmark = True
        self.model = torchvision.models.resnet50().to("cuda", memory_format=torch.channels_last)
        self.optimizer = torch.optim.SGD(self.model.parameters(), 0.01, 0.9, fused=True)

    def step(self, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cuda", torch.bfloat16):
            scores = self.model(images.contiguous(memory_format=torch.channels_last))
            loss = torch.nn.functional.cross_entropy(scores, labels)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss

    def images_a_second(self, batches: Iterable[Batch]) -> float:
        """Over one epoch, after its first steps. Timed by events on the GPU."""
        ends = []
        for images, labels in batches:
            loss = self.step(images, labels)
            ends.append(torch.cuda.current_stream().record_event(torch.cuda.Event(True)))
        if not loss.isfinite() or len(ends) != WARM_UP + STEPS:
            raise RuntimeError(f"the loss is {loss.item()} after {len(ends)} steps")
        return float(STEPS * BATCH * 1000 / ends[WARM_UP - 1].elapsed_time(ends[-1]))


def from_penstock(folder: Path) -> Iterator[Batch]:
    for images, labels in penstock.Loader(
        folder, BATCH, SIDE, augment=True, normalize=True, device="cuda"
    ):
        yield torch.from_dlpack(images), torch.from_dlpack(labels)


def resident(folder: Path) -> Iterator[Batch]:
    images, labels = next(from_penstock(folder))
    return itertools.repeat((images.clone(), labels.clone()), WARM_UP + STEPS)


def from_data_loader(folder: Path, decoder: str, workers: int) -> Iterator[Batch]:
    read: Callable[[str], Any] = torchvision.datasets.folder.pil_loader
    if decoder == "torchvision.io":
        read = partial(torchvision.io.decode_image, mode="RGB")
    crop = v2.Compose([v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip(), v2.PILToTensor()])
    data = torchvision.datasets.ImageFolder(folder, crop, loader=read)
    loader = torch.utils.data.DataLoader(
        data,
        BATCH,
        shuffle=True,
        num_workers=workers,
        pin_memory=True,
        persistent_workers=True,
        multiprocessing_context="fork",
    )
    side, main = torch.cuda.Stream(), torch.cuda.current_stream()
    for batch in loader:
        with torch.cuda.stream(side):
            images, labels = (column.to("cuda", non_blocking=True) for column in batch)
        main.wait_stream(side)
        images.record_stream(main)
        labels.record_stream(main)
        yield images / 255, labels


def compare(folder: Path, turns: int) -> None:
    cores = len(os.sched_getaffinity(0))
    trainer = Trainer()
    # While cuDNN tunes itself, the first loader would get far ahead and seem faster than it is.
    trainer.images_a_second(resident(folder))
    peers = {
        f"DataLoader, {decoder}, {workers} workers": partial(
            from_data_loader, folder, decoder, workers
        )
        for decoder in ("Pillow", "torchvision.io")
        for workers in {cores, max(cores * 3 // 4, 1)}
    }
    trials = {name: trainer.images_a_second(batches()) for name, batches in peers.items()}
    best = max(trials, key=trials.__getitem__)
    ways = {
        "resident": partial(resident, folder),
        "Penstock": partial(from_penstock, folder),
        best: peers[best],
    }
    rates = [[trainer.images_a_second(way()) for way in ways.values()] for _ in range(turns)]
    medians = dict(zip(ways, map(statistics.median, zip(*rates, strict=True)), strict=True))
    print(f"{torch.cuda.get_device_name()}, {cores} cores: images a second, and Penstock's ratio")
    for name, rate in (medians | {n: r for n, r in trials.items() if n != best}).items():
        print(f"  {name:44} {rate:7.0f} {medians['Penstock'] / rate:6.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="?", type=Path, help="JPEGs; by default, generated ones")
    parser.add_argument("--turns", type=int, default=3, help="each figure is their median")
    parser.add_argument("--epoch", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.epoch:
        compare(arguments.epoch, arguments.turns)
        return
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.photos:
            found = arguments.photos.rglob("*")
            photos = sorted(path for path in found if path.suffix.lower() in (".jpg", ".jpeg"))
        else:
            photos = make_photos(Path(scratch))
        if not photos:
            parser.error(f"{arguments.photos} has no JPEG")
        epoch = Path(scratch, "epoch")
        link_an_epoch(photos, epoch)
        # In a new process, so that every library's threads are held to those cores.
        usable = sorted(os.sched_getaffinity(0))
        for count in dict.fromkeys((len(usable), min(len(usable), 4))):
            os.sched_setaffinity(0, usable[:count])
            command = [__file__, f"--epoch={epoch}", f"--turns={arguments.turns}"]
            subprocess.run([sys.executable, *command], check=True)


if __name__ == "__main__":
    main()
