"""The loader: penstock-feed's pipeline, an epoch for each loop."""

import json
import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from penstock import _core
from penstock._arguments import choice, file_name, labels, log, number, shard_text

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
        workers: Loading threads; by default, the usable cores.
        device: "cpu", "cuda" for the current GPU, "cuda:N", or a torch.device.
        cache: Where decoded images are kept: "memory", a folder or "valkey://HOST:PORT".
        on_error: Whether a bad file raises DataError, or is logged and skipped.
        shard: This process's part: (rank, world), "RANK/WORLD", or "auto" to find out.
        drop_last: Leave out each epoch's last batch if it is short.
        split: Which pair of IDX files; by default the training one.
        classes: Only these subfolders, in this order or with these labels.
        cache_size: What the cache may hold, in bytes or such as "8G".
        shard_mode: Whether rows are repeated or left out to make equal shards.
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
        shard: str | tuple[int, int] | None = None,
        drop_last: bool = False,
        *,
        split: Literal["train", "test"] | None = None,
        classes: Iterable[str] | Mapping[str, int] | None = None,
        cache_size: int | str | None = None,
        shard_mode: Literal["exact", "pad", "drop"] = "exact",
    ) -> None:
        folder = file_name("path", path)
        os.stat(path)  # for the FileNotFoundError
        if cache is None and cache_size is not None:
            cache = "memory"
        self.batch_size = number("batch_size", batch_size, 1)
        self._pipeline = _core.Pipeline(
            # Files are opened later, when the working folder may be another.
            path=os.path.join(os.getcwdb(), folder),
            batch_size=self.batch_size,
            size=None if size is None else number("size", size, 1),
            shuffle=bool(shuffle),
            augment=bool(augment),
            normalize=bool(normalize),
            seed=number("seed", seed, 0, 2**64 - 1),
            workers=None if workers is None else number("workers", workers, 1, 1024),
            device=str(device),
            cache=None if cache is None else file_name("cache", cache),
            on_error=choice("on_error", on_error, "fail", "skip"),
            shard=shard_text(shard),
            drop_last=bool(drop_last),
            split=None if split is None else choice("split", split, "train", "test"),
            classes=labels(classes),
            cache_size=None if cache_size is None else str(cache_size),
            shard_mode=choice("shard_mode", shard_mode, "exact", "pad", "drop"),
        )
        for notice in self._pipeline.notices():
            log.warning("%s", notice)
        self.class_to_idx = self._pipeline.classes()
        self.classes = sorted(self.class_to_idx, key=self.class_to_idx.__getitem__)
        self._skips = on_error == "skip"
        self._next_loop = _core.Place(0)
        self._place = self._next_loop  # the newest loop moves it
        self._running_ahead: dict[int, _core.Epochs] = {}  # at the start of this epoch

    def __len__(self) -> int:
        """The batches of each epoch, if no row is skipped."""
        return len(self._pipeline)

    @property
    def rows(self) -> int:
        """This process's rows in each epoch, if none is skipped."""
        return self._pipeline.rows()

    @property
    def epoch(self) -> int:
        """The epoch of the loop under way, or else of the next: the one in state_dict()."""
        return self._place.epoch

    def __iter__(self) -> Iterator[Batch]:
        start = self._next_loop
        ahead, self._running_ahead = self._running_ahead, {}
        epochs = ahead.get(start.epoch) if start.position == 0 else None
        loop = _Loop(self, epochs or self._pipeline.start(start), start.copy())
        self._place, self._next_loop = loop.place, _core.Place(start.epoch + 1)
        return loop

    def set_epoch(self, epoch: int) -> None:
        """Makes the next loop this epoch. A state just loaded within that epoch still holds."""
        if number("epoch", epoch, 0) != self._next_loop.epoch:
            self._next_loop = _core.Place(epoch)
        self._place = self._next_loop

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch delivered. As JSON, it is penstock-feed's --state."""
        state: dict[str, Any] = json.loads(self._pipeline.state(self._place))
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next loop the rest of that epoch. The data and options must be the same."""
        try:
            self._place = self._next_loop = self._pipeline.parse_state(json.dumps(dict(state)))
        except ValueError as error:
            raise ValueError(f"cannot load the state: {error}") from None


class _Loop:
    """One epoch. Dropping it stops its workers; at its end they go on for the next loop."""

    def __init__(self, loader: Loader, epochs: _core.Epochs, place: _core.Place) -> None:
        self.place = place
        self._loader = loader
        self._epochs: _core.Epochs | None = epochs
        self._turn = threading.Lock()

    def __iter__(self) -> "_Loop":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Batch:
        if self._turn.locked():
            len(self._loader)  # raises in a forked child, where the lock would never come free
        with self._turn:
            epochs = self._epochs
            if epochs is None:
                raise StopIteration
            try:
                batch = epochs.pop(self.place)
            finally:
                for reason in epochs.take_skipped() if self._loader._skips else ():
                    log.warning("skipped %s", reason)
            if batch is None:
                self._epochs = None
                self._loader._running_ahead = {self.place.epoch: epochs}
                raise StopIteration
            return batch
