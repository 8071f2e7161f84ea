"""The loader: penstock-feed's pipeline, an epoch for each loop."""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from penstock import _core
from penstock._arguments import choice, file_name, flag, labels, log, number
from penstock._schedule import Pass, Schedule
from penstock._shard import Shard, follows_job, rank_for, shard_text, this_rank

Batch = tuple[_core.TensorNode, _core.TensorNode]


class Loader:
    """Batches of (images, labels), in an order that depends only on the seed and the epoch.

    Args:
        path: A folder or tar archive of class folders, or a folder of IDX files.
        batch_size: Rows in a batch.
        size: The images' side. By default 224, while IDX images stay as they are.
        shuffle: Whether each epoch has an order of its own.
        augment: Crop and mirror at random, not at the centre.
        normalize: Deliver float32 in [0, 1], channels first, not uint8 with channels last.
        seed: Decides the shuffle and the crops. All ranks need the same one.
        workers: Loading threads; by default, this rank's share of the cores.
        device: "cpu", "cuda" for this rank's own GPU, "cuda:N", or a torch.device.
        cache: Where decoded images are kept: "memory", a folder or "valkey://HOST:PORT".
        on_error: Whether a bad file raises DataError, or is logged and skipped.
        shard: This process's part: (rank, world), "RANK/WORLD", or "auto" to find out.
            One of several ranks must give it.
        drop_last: Leave out each epoch's last batch if it is short.
        split: Which folder of train/, val/ and test/, or which IDX pair; by default train.
        classes: Only these subfolders, in this order or with these labels.
        cache_size: What the cache may hold, in bytes or such as "8G".
        shard_mode: Whether rows are repeated or left out to make equal shards.
        prefetch: Batches made ahead; by default, fewer the larger they are.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        batch_size: int = 64,
        size: int | None = None,
        shuffle: bool = True,
        augment: bool = False,
        normalize: bool = False,
        seed: int = 0,
        workers: int | None = None,
        device: object = "cpu",
        cache: str | os.PathLike[str] | None = None,
        on_error: Literal["fail", "skip"] = "fail",
        shard: Shard = None,
        drop_last: bool = False,
        *,
        split: Literal["train", "val", "test"] | None = None,
        classes: Iterable[str] | Mapping[str, int] | None = None,
        cache_size: int | str | None = None,
        shard_mode: Literal["exact", "pad", "drop"] = "exact",
        prefetch: int | None = None,
    ) -> None:
        folder = os.path.expanduser(file_name("path", path))
        os.stat(os.fsdecode(folder))  # for the FileNotFoundError
        self._shard = shard
        self._rank = rank_for(shard, this_rank()) if follows_job(shard) else None
        if cache is None and cache_size is not None:
            cache = "memory"
        self.batch_size = number("batch_size", batch_size, 1)
        self._opened = _core.Pipeline(
            # Files are opened later, when the working folder may be another.
            path=os.path.join(os.getcwdb(), folder),
            batch_size=self.batch_size,
            size=None if size is None else number("size", size, 1),
            shuffle=flag("shuffle", shuffle),
            augment=flag("augment", augment),
            normalize=flag("normalize", normalize),
            seed=number("seed", seed, 0, 2**64 - 1),
            workers=None if workers is None else number("workers", workers, 1, 1024),
            prefetch=None if prefetch is None else number("prefetch", prefetch, 1, 1024),
            device=str(device),
            cache=None if cache is None else file_name("cache", cache),
            on_error=choice("on_error", on_error, "fail", "skip"),
            shard=shard_text(self._rank or shard),
            drop_last=flag("drop_last", drop_last),
            split=None if split is None else str(split),
            classes=labels(classes),
            cache_size=None if cache_size is None else str(cache_size),
            shard_mode=choice("shard_mode", shard_mode, "exact", "pad", "drop"),
        )
        for notice in self._opened.notices():
            log.warning("%s", notice)
        self.class_to_idx = self._opened.classes()
        self.classes = sorted(self.class_to_idx, key=self.class_to_idx.__getitem__)
        self._schedule = Schedule()
        self._warns_if_alone = shard == "auto"
        self._running_ahead: dict[int, _core.Epochs] = {}  # at the start of this epoch

    @property
    def _pipeline(self) -> _core.Pipeline:
        """For the job as it is now. Lightning, for one, starts the ranks after loaders are made."""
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

    def __iter__(self) -> Iterator[Batch]:
        len(self)  # raises in a forked child, or on one of several ranks without a shard
        return _Loop(self, self._schedule.peek())

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop this epoch. A state just loaded within that epoch still holds."""
        len(self)  # follows the job
        self._schedule.set_epoch(number("epoch", epoch, 0))

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch delivered. As JSON, it is penstock-feed's --state."""
        state: dict[str, Any] = json.loads(self._pipeline.state(self._schedule.place))
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop go on from there. It may be any rank's, with the same data."""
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
        start = self._schedule.start_after(after)
        ahead = self._running_ahead.pop(start.epoch, None) if start.position == 0 else None
        self._running_ahead = {}  # first, so that a new run gets that one's memory
        epochs = ahead or pipeline.start(start)
        return self._schedule.begin(after, is_sharded=pipeline.is_sharded()), epochs


class _Sampler:
    """A loader's order, as far as PyTorch's DistributedSampler shows one."""

    def __init__(self, loader: Loader) -> None:
        self.set_epoch = loader.set_epoch
        self._loader = loader

    def __len__(self) -> int:
        return self._loader.rows


class _Loop:
    """One epoch. Dropping it stops its workers; at its end they go on for the next loop."""

    def __init__(self, loader: Loader, after: Pass | None) -> None:
        self._loader = loader
        self._after = after
        self._pass: Pass | None = None
        self._epochs: _core.Epochs | None = None
        self._turn = threading.Lock()

    def __iter__(self) -> "_Loop":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Batch:
        if self._turn.locked():
            len(self._loader)  # raises in a forked child, where the lock would never come free
        with self._turn:
            if self._pass is None:
                self._pass, self._epochs = self._loader._begin(self._after)
            current, epochs = self._pass, self._epochs
            if epochs is None:
                raise StopIteration
            batch = _pop(epochs, current.place)
            # A state from an epoch's last step leaves nothing of that epoch.
            if (
                batch is None
                and not (current.batches or current.is_named)
                and current.start.position
            ):
                self._loader._schedule.move_on(current)
                batch = _pop(epochs, current.place)
            if batch is None:
                current.has_ended = True
                self._epochs = None
                self._loader._running_ahead = {current.place.epoch: epochs}
                raise StopIteration
            current.batches += 1
            return batch


def _pop(epochs: _core.Epochs, place: _core.Place) -> Batch | None:
    try:
        return epochs.pop(place)
    finally:
        for warning in epochs.take_warnings():
            log.warning("%s", warning)
