"""The loader: penstock-feed's pipeline, an epoch for each loop."""

import copy
import json
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, KeysView, Mapping, Sequence, Sized
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from penstock import _core
from penstock._arguments import flag, log, number, reals, row_numbers
from penstock._data import Dataset, Files, Path, Reader, Transform, files_data
from penstock._frameworks import converter
from penstock._loop import Loop
from penstock._options import options_of
from penstock._schedule import Pass, Schedule
from penstock._shard import Shard, follows_job, rank_for, shard_text, this_rank


class Loader:
    """Batches in an order that depends only on the seed and the epoch.

    Args:
        data: Anything with __len__ and __getitem__, such as a PyTorch Dataset. Or a folder, tar,
            zip or CSV list of images; a list of image files; IDX files; or WebDataset shards.
        batch_size: Rows in a batch.
        size: The images' side, or (height, width). By default 224, while arrays stay as they are.
        shuffle: Whether each epoch has an order of its own.
        augment: Crop and mirror at random, not at the centre.
        normalize: Deliver images as floats in [0, 1], channels first, not uint8 with channels last.
        seed: Decides the shuffle and the crops. All ranks need the same one.
        workers: Loading threads; by default, as many as help.
        device: "cpu", "cuda" for this rank's own GPU, "cuda:N", or a torch.device.
        cache: Where decoded images are kept: "memory", a folder or "valkey://HOST:PORT".
        on_error: Whether a bad row raises its error, or is logged and skipped.
        shard: This process's part: (rank, world), "RANK/WORLD", or "auto" to find out.
            One of several ranks must give it.
        drop_last: Leave out each epoch's last batch if it is short.
        framework: Whose arrays the batches are; by default they are TensorNodes.
        transform: Given a decoded row and a NumPy generator, it returns the row. The workers call
            it in parallel.
        pad: What rows of unequal length are padded with, or a dict of that by column.
        thread_safe: Let all the workers call __getitem__ at once.
        indices: Only these rows.
        weights: Draw rows with replacement, by these.
        with_index: End each batch with its rows' indices.
        labels: For a list of image files, an array or a list of names.
        fields: For shards, each column's name and extension.
        resize: The short side before the centre crop.
        interpolation: The filter for resizing.
        crop_scale: The least and most of an image's area in a random crop; by default (0.08, 1).
        flip: The share of the images that augment mirrors; by default half.
        mean: What normalize subtracts: one value, or one for each channel.
        std: What it then divides by.
        dtype: What it delivers: float32, float16 or bfloat16.
        split: Which of train, val and test; by default train.
        classes: Only these classes, in this order or with these labels.
        cache_size: What the cache may hold, in bytes or such as "8G".
        shard_mode: Whether rows are repeated or left out to make equal shards.
        prefetch: Batches made ahead; by default a few.
        path: Another name for data.
    """

    batch_sampler = None  # Lightning reads this from anything that has a sampler

    def __init__(
        self,
        data: Dataset | Path | Sequence[Path] | None = None,
        batch_size: int = 64,
        size: int | tuple[int, int] | None = None,
        shuffle: bool = True,
        augment: bool = False,
        normalize: bool = False,
        seed: int = 0,
        workers: int | None = None,
        device: object = "cpu",
        cache: Path | None = None,
        on_error: Literal["fail", "skip"] = "fail",
        shard: Shard = None,
        drop_last: bool = False,
        *,
        framework: Literal["torch", "numpy", "jax"] | None = None,
        transform: Callable[[Any, np.random.Generator], Any] | None = None,
        pad: float | Mapping[Any, float] | None = None,
        thread_safe: bool = False,
        indices: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        with_index: bool = False,
        labels: ArrayLike | None = None,
        fields: Mapping[str, str] | None = None,
        resize: int | None = None,
        interpolation: Literal["bilinear", "bicubic"] = "bilinear",
        crop_scale: tuple[float, float] | None = None,
        flip: float | None = None,
        mean: float | Sequence[float] | None = None,
        std: float | Sequence[float] | None = None,
        dtype: object = "float32",
        split: Literal["train", "val", "test"] | None = None,
        classes: Iterable[str] | Mapping[str, int] | None = None,
        cache_size: int | str | None = None,
        shard_mode: Literal["exact", "pad", "drop"] = "exact",
        prefetch: int | None = None,
        path: Path | None = None,
    ) -> None:
        given = SimpleNamespace(
            **{name: value for name, value in locals().items() if name != "self"}
        )
        if (data is None) == (path is None):
            raise TypeError("a Loader needs its data, and only once")
        given.data = path if data is None else data
        given.folder = os.getcwdb()
        if isinstance(classes, Iterator | KeysView):  # neither can be pickled
            given.classes = list(classes)
        self._open(given)

    def _open(self, given: SimpleNamespace) -> None:
        self._given = given
        self._shard = shard = given.shard
        self._rank = rank_for(shard, this_rank()) if follows_job(shard) else None
        options = options_of(given, shard_text(self._rank or shard))
        self.batch_size: int = options.batch.size
        self._convert = converter(given.framework, str(given.device))
        self._transform = None if given.transform is None else Transform(given.transform)

        is_thread_safe = flag("thread_safe", given.thread_safe)
        has_fields = given.fields is not None
        data = files_data(given.data, given.labels, has_fields=has_fields, folder=given.folder)
        self._reader = None
        if data is None:
            self._reader = Reader(given.data)
            data = _core.Data.of_rows(
                weakref.ref(self._reader),
                size=len(given.data),
                name=type(given.data).__qualname__,
                is_thread_safe=is_thread_safe,
                has_transform=self._transform is not None,
                has_size=given.size is not None or options.data.augment,
            )
        self._opened = _core.Pipeline(
            data,
            options,
            str(given.device),
            None if given.indices is None else row_numbers("indices", given.indices),
            None if given.weights is None else reals("weights", given.weights),
            None if self._transform is None else weakref.ref(self._transform),
        )
        for notice in self._opened.notices():
            log.warning("%s", notice)
        self.class_to_idx: dict[str, int] = self._opened.classes()
        self.classes = sorted(self.class_to_idx, key=self.class_to_idx.__getitem__)
        self._schedule = Schedule()
        self._beginning = threading.RLock()
        self._warns_if_alone = shard == "auto"
        self._running_ahead: dict[int, _core.Epochs] = {}  # a run waiting at this epoch's start

    def __getstate__(self) -> dict[str, Any]:
        """The copy opens the data again. Its next loop is what this loader's would be."""
        start = self._schedule.start_after(self._schedule.peek())
        # Another rank has another position for the same step.
        state = self._opened.state(start) if start.position else None
        return {"given": self._given, "schedule": self._schedule, "state": state}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        self._open(pickled["given"])
        self._schedule = copy.deepcopy(pickled["schedule"])
        if pickled["state"] is not None:
            self._schedule.move_start(self._opened.parse_state(pickled["state"]))

    @property
    def files(self) -> Sequence[str]:
        """Each row's file, by its index."""
        if self._reader is not None:
            raise AttributeError("a data set of your own has no files that the loader knows")
        return Files(self._opened)

    @property
    def dataset(self) -> Sized:
        """The data set that was given, or else the files."""
        return self.files if self._reader is None else self._reader.data

    @property
    def _pipeline(self) -> _core.Pipeline:
        """The current rank's pipeline. Lightning, for one, starts ranks after making loaders."""
        found = this_rank() if follows_job(self._shard) else None
        if found and (rank := rank_for(self._shard, found)) != self._rank:
            pipeline = self._opened.with_shard(*rank)
            peek = self._schedule.peek()
            start = peek.start if peek else self._schedule.next_start
            if start.position != 0:
                start = pipeline.parse_state(self._opened.state(start))
            self._schedule.go_to(start)
            for notice in set(pipeline.notices()) - set(self._opened.notices()):
                log.warning("%s", notice)
            self._opened, self._rank, self._running_ahead = pipeline, rank, {}
        return self._opened

    def __len__(self) -> int:
        """The batches of each epoch, if no row is skipped."""
        return len(self._pipeline)

    @property
    def rows(self) -> int:
        """This process's rows in each epoch, if none is skipped."""
        return self._pipeline.rows()

    @property
    def epoch(self) -> int:
        """The epoch of the loop under way, or else of the next."""
        return self._schedule.epoch(self._opened.is_at_end)

    @property
    def sampler(self) -> "_Sampler":
        """Where trainers look for set_epoch."""
        return _Sampler(self)

    def __iter__(self) -> Iterator[Any]:
        len(self)  # raises in a forked child, or on one of several ranks without a shard
        return Loop(self, self._schedule.peek())

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop this epoch. A state just loaded within that epoch still holds."""
        len(self)  # reshards if the rank has changed
        self._schedule.set_epoch(number("epoch", epoch, 0))

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch delivered. As JSON, it is penstock-feed's --state."""
        state: dict[str, Any] = json.loads(self._pipeline.state(self._schedule.place))
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop resume from `state`, which may be any rank's, with the same data."""
        pipeline = self._pipeline
        try:
            self._schedule.go_to(pipeline.parse_state(json.dumps(dict(state))))
        except ValueError as error:
            raise ValueError(f"cannot load the state: {error}") from None

    def _begin(self, after: Pass | None) -> tuple[Pass, _core.Epochs]:
        pipeline = self._pipeline
        if self._warns_if_alone and not this_rank():
            log.warning('shard="auto" found no torchrun, mpirun or Slurm: taking every row')
        self._warns_if_alone = False
        with self._beginning:  # starting lets other threads run, which must get other epochs
            start = self._schedule.start_after(after)
            ahead = self._running_ahead.pop(start.epoch, None) if start.position == 0 else None
            self._running_ahead = {}  # first, so that a new run reuses the old one's memory
            epochs = ahead or pipeline.start(start)
            return self._schedule.begin(after, is_sharded=pipeline.is_sharded()), epochs


class _Sampler:
    """A loader's order, as far as PyTorch's DistributedSampler shows one."""

    def __init__(self, loader: Loader) -> None:
        self.set_epoch = loader.set_epoch
        self._loader = loader

    def __len__(self) -> int:
        return self._loader.rows
