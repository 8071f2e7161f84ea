"""Python loops that yield PyTorch tensors. Prints rows a second, once warm.

The DataLoaders read Fashion-MNIST from memory, shuffled, as float32. "torchvision" makes each row
as torchvision's data set and ToTensor do. "tensors" indexes tensors that are float32 already, and
"by batch" does that for a whole batch at once.
"""

import argparse
import gzip
import multiprocessing
from pathlib import Path
from typing import Any

import numpy as np
import penstock
import torch
from peers import Epoch, rows_a_second
from PIL import Image
from torch.utils import data
from torchvision.transforms.functional import to_tensor


def ours(options: argparse.Namespace) -> Epoch:
    loader = penstock.Loader(
        options.folder,
        options.batch,
        augment=options.augment,
        normalize=options.normalize,
        cache=options.cache,
    )
    return lambda: ((torch.from_dlpack(x), torch.from_dlpack(y))[0] for x, y in loader)


def data_loader(options: argparse.Namespace) -> Epoch:
    def read(name: str, header: int) -> Any:
        content = gzip.decompress((options.folder / f"train-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    pixels, labels = read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)

    class Pictures:
        def __len__(self) -> int:
            return len(labels)

        def __getitem__(self, index: int) -> tuple[Any, int]:
            return to_tensor(Image.fromarray(pixels[index])), int(labels[index])

    tensors = data.TensorDataset(torch.tensor(pixels)[:, None] / 255, torch.tensor(labels).long())
    rows: Any = Pictures() if "torchvision" in options.loop else tensors
    order: dict[str, Any] = {"batch_size": options.batch, "shuffle": True}
    if "by batch" in options.loop:
        batches = data.BatchSampler(data.RandomSampler(rows), options.batch, drop_last=False)
        order = {"batch_size": None, "sampler": batches}
    loader = data.DataLoader(
        rows, num_workers=options.workers, persistent_workers=options.workers > 0, **order
    )
    return lambda: (images for images, _ in loader)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("loop")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--cache")
    parser.add_argument("--augment", action="store_true")
    parser.add_argument("--normalize", action="store_true")
    options = parser.parse_args()
    multiprocessing.set_start_method("fork")  # the quickest, and it pickles nothing
    print(rows_a_second(ours(options) if options.loop == "Penstock" else data_loader(options)))


if __name__ == "__main__":
    main()
