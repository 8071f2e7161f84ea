"""Other image loaders, each run in an environment of its own.

usage: peers.py PEER FOLDER centre|augment WORKERS       Prints images a second, once warm.
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

BATCH, SIDE, RESIZED = 64, 224, 256

Epoch = Callable[[], Iterator[Any]]  # yields batches of images


def torchvision_transform(augment: bool) -> Any:
    from torchvision.transforms import v2

    steps = (
        [v2.RandomResizedCrop(SIDE), v2.RandomHorizontalFlip()]
        if augment
        else [v2.Resize(RESIZED), v2.CenterCrop(SIDE)]
    )
    return v2.Compose([*steps, v2.PILToTensor()])


def web_dataset(folder: Path, augment: bool, workers: int) -> Epoch:
    """With torchvision's decoder, which is quicker than its own."""
    import torch
    import webdataset
    from torchvision import io

    transform = torchvision_transform(augment)

    def decode(file: bytes) -> Any:
        return transform(io.decode_image(torch.frombuffer(file, dtype=torch.uint8), "RGB"))

    rows = webdataset.WebDataset(sorted(map(str, folder.glob("*.tar"))), shardshuffle=100)
    batches = rows.shuffle(100).to_tuple("jpg", "cls").map_tuple(decode, int).batched(BATCH)
    loader = webdataset.WebLoader(
        batches, batch_size=None, num_workers=workers, persistent_workers=True
    )
    return lambda: (images for images, _ in loader)


def pytorch(files: list[str], augment: bool, workers: int, decoder: str) -> Epoch:
    import torch
    from PIL import Image
    from torchvision import io

    transform = torchvision_transform(augment)

    class Images:
        def __len__(self) -> int:
            return len(files)

        def __getitem__(self, index: int) -> tuple[Any, int]:
            if decoder == "pillow":
                return transform(Image.open(files[index]).convert("RGB")), 0
            return transform(io.decode_image(files[index], io.ImageReadMode.RGB)), 0

    loader = torch.utils.data.DataLoader(
        Images(), BATCH, shuffle=True, num_workers=workers, persistent_workers=True
    )
    return lambda: (images for images, _ in loader)


def tf_images(files: list[str], augment: bool, workers: int) -> Any:
    import tensorflow as tf

    def load(path: Any) -> Any:
        file = tf.io.read_file(path)
        is_png = files[0].endswith(".png")
        whole = tf.io.decode_png(file, 3) if is_png else None
        shape = tf.shape(whole) if is_png else tf.image.extract_jpeg_shape(file)
        if augment:
            start, size, _ = tf.image.sample_distorted_bounding_box(
                shape,
                tf.zeros([0, 0, 4]),
                min_object_covered=0,
                area_range=[0.08, 1],
                max_attempts=10,
                use_image_if_no_bounding_boxes=True,
            )
            box = tf.concat([start[:2], size[:2]], 0)
        else:
            square = tf.reduce_min(shape[:2]) * SIDE // RESIZED
            box = tf.concat([(shape[:2] - square) // 2, [square, square]], 0)
        if is_png:
            crop = tf.image.crop_to_bounding_box(whole, *tf.unstack(box))
        else:
            crop = tf.io.decode_and_crop_jpeg(file, box, 3)
        image = tf.cast(tf.image.resize(crop, [SIDE, SIDE]), tf.uint8)  # without antialiasing
        return (tf.image.random_flip_left_right(image) if augment else image), 0

    return tf.data.Dataset.from_tensor_slices(files).shuffle(len(files)).map(load, workers)


def tf_epoch(images: Any) -> Epoch:
    batches = images.batch(BATCH).prefetch(2)
    return lambda: (images for images, _ in batches)


def dali(files: list[str], augment: bool, workers: int) -> Epoch:
    from nvidia.dali import Pipeline, fn

    pipeline = Pipeline(BATCH, workers, device_id=None)
    with pipeline:
        encoded, labels = fn.readers.file(files=files, shuffle_after_epoch=True)
        if augment:
            crops = fn.decoders.image_random_crop(encoded, random_area=[0.08, 1])
            images = fn.flip(fn.resize(crops, size=[SIDE, SIDE]), horizontal=fn.random.coin_flip())
        else:
            images = fn.resize_crop_mirror(
                fn.decoders.image(encoded), resize_shorter=RESIZED, crop=[SIDE, SIDE]
            )
        pipeline.set_outputs(images, labels)
    pipeline.build()
    return lambda: (pipeline.run()[0] for _ in range(0, len(files), BATCH))


def mindspore(folder: Path, augment: bool, workers: int) -> Epoch:
    from mindspore import dataset
    from mindspore.dataset import vision

    if not augment:
        steps = [vision.Decode(), vision.Resize(RESIZED), vision.CenterCrop(SIDE)]
    elif any(folder.rglob("*.png")):
        steps = [vision.Decode(), vision.RandomResizedCrop(SIDE), vision.RandomHorizontalFlip()]
    else:
        steps = [vision.RandomCropDecodeResize(SIDE), vision.RandomHorizontalFlip()]
    rows = dataset.ImageFolderDataset(str(folder), shuffle=True, num_parallel_workers=1)
    batches = rows.map(steps, "image", num_parallel_workers=workers).batch(BATCH)
    iterator = batches.create_tuple_iterator(num_epochs=-1, output_numpy=True, do_copy=False)
    return lambda: (images for images, _ in iterator)


def rows_a_second(epoch: Epoch) -> float:
    sum(map(len, epoch()))
    start, rows = time.perf_counter(), 0
    while time.perf_counter() - start < 1:
        rows += sum(map(len, epoch()))
    return rows / (time.perf_counter() - start)


def main() -> None:
    multiprocessing.set_start_method("fork")  # the quickest, and it pickles nothing
    peer, folder, transform, count = sys.argv[1:]
    files = sorted(str(file) for file in Path(folder).glob("*/*"))
    augment, workers = transform == "augment", int(count)
    scratch = tempfile.TemporaryDirectory()
    peers: dict[str, Callable[[], Epoch]] = {
        "torchvision.io": lambda: pytorch(files, augment, workers, "io"),
        "Pillow": lambda: pytorch(files, augment, workers, "pillow"),
        "webdataset": lambda: web_dataset(Path(folder), augment, workers),
        "tf.data": lambda: tf_epoch(tf_images(files, augment, workers)),
        "tf.data, cache()": lambda: tf_epoch(tf_images(files, augment, workers).cache()),
        "tf.data, cache(file)": lambda: tf_epoch(
            tf_images(files, augment, workers).cache(f"{scratch.name}/cache")
        ),
        "DALI": lambda: dali(files, augment, workers),
        "MindSpore": lambda: mindspore(Path(folder), augment, workers),
    }
    print(rows_a_second(peers[peer]()))


if __name__ == "__main__":
    main()
