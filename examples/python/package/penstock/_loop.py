"""One loop over a Loader."""

import threading
from collections.abc import MutableMapping
from typing import TYPE_CHECKING, Any

from penstock import _core
from penstock._arguments import log
from penstock._schedule import Pass

if TYPE_CHECKING:
    from penstock._loader import Loader


def _with_index(batch: Any, index: Any) -> Any:
    if isinstance(batch, MutableMapping):
        if "index" in batch:
            raise ValueError('with_index would replace the rows\' own "index"')
        batch["index"] = index
        return batch
    # A list of strings is one column.
    if isinstance(batch, list) and not isinstance(batch[0], str | bytes):
        return [*batch, index]
    return (*batch, index) if isinstance(batch, tuple) else (batch, index)


class Loop:
    """One epoch. Dropping it stops its workers; at its end they may go on for the next loop."""

    def __init__(self, loader: "Loader", after: Pass | None) -> None:
        self._loader = loader
        self._after = after
        self._pass: Pass | None = None
        self._epochs: _core.Epochs | None = None
        self._error: BaseException | None = None
        self._turn = threading.Lock()

    def __iter__(self) -> "Loop":
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        loader = self._loader
        if self._turn.locked():
            len(loader)  # raises in a forked child, where the lock would never come free
        with self._turn:
            if self._error is not None:
                raise self._error
            if self._pass is None:
                self._pass, self._epochs = loader._begin(self._after)
            current, epochs = self._pass, self._epochs
            if epochs is None:
                raise StopIteration
            popped = self._pop(epochs, current.place)
            # A state from an epoch's last step leaves nothing of that epoch.
            is_left_over = current.start.position and not (current.batches or current.is_named)
            if popped is None and is_left_over:
                loader._schedule.move_on(current)
                if not loader._opened.runs_ahead():
                    self._epochs = epochs = loader._opened.start(current.place)
                popped = self._pop(epochs, current.place)
            if popped is None:
                current.has_ended = True
                self._epochs = None
                if loader._opened.runs_ahead():
                    loader._running_ahead = {current.place.epoch: epochs}
                raise StopIteration
            current.batches += 1
            batch, index = popped
            return batch if index is None else _with_index(batch, index)

    def _pop(self, epochs: _core.Epochs, place: _core.Place) -> tuple[Any, Any] | None:
        try:
            return epochs.pop(place, self._loader._convert)
        except BaseException as error:
            if epochs.has_failed:
                self._error = error
            raise
        finally:
            for warning in epochs.take_warnings():
                log.warning("%s", warning)
