"""Which epoch each of a loader's loops is.

Trainers make iterators that they never use, look at a first batch, and cut epochs short. So a loop
gets its epoch only when it is asked for a batch, and one that took a single batch may be a peek,
whose epoch the next loop has again.
"""

from collections.abc import Callable
from dataclasses import dataclass

from penstock._core import Place

# More peeks in a row than this mean that next(iter(loader)) is being used to draw batches.
MOST_PEEKS = 3


@dataclass
class Pass:
    """What a loop has done."""

    start: Place
    place: Place  # after its last batch
    is_named: bool  # set_epoch chose its epoch
    may_be_peek: bool
    batches: int = 0
    has_ended: bool = False

    def is_peek(self) -> bool:
        return self.may_be_peek and self.batches == 1 and not self.has_ended


class Schedule:
    def __init__(self) -> None:
        self.next_start = Place(0)
        self.newest: Pass | None = None  # None if go_to() was called after it began
        self._is_chosen = False  # next_start comes from set_epoch or a state
        self._is_named = False
        self._peeks = 0  # consecutive peeks

    @property
    def place(self) -> Place:
        """The position after the last batch delivered, or where the next loop is to start."""
        return self.newest.place if self.newest else self.next_start

    def epoch(self, is_at_end: Callable[[Place], bool]) -> int:
        """The epoch of the loop under way, or else of the next."""
        moves_on = not self.newest and not self._is_named and is_at_end(self.next_start)
        return self.place.epoch + moves_on

    def peek(self) -> Pass | None:
        """The newest loop, if so far it is a peek."""
        return self.newest if self.newest and self.newest.is_peek() else None

    def go_to(self, place: Place, *, is_named: bool = False) -> None:
        self.next_start, self.newest = place, None
        self._is_chosen, self._is_named, self._peeks = True, is_named, 0

    def move_start(self, place: Place) -> None:
        """Replaces the next loop's start with the same step of another rank."""
        if peek := self.peek():
            peek.start = place
        else:
            self.next_start = place

    def set_epoch(self, epoch: int) -> None:
        peek = self.peek()
        kept = peek.start if peek and peek.start.epoch == epoch else self.next_start
        self.go_to(kept if kept.epoch == epoch else Place(epoch), is_named=True)

    def start_after(self, after: Pass | None) -> Place:
        """Where begin() would start."""
        return after.start if after is not None and after is self.peek() else self.next_start

    def begin(self, after: Pass | None, *, is_sharded: bool) -> Pass:
        """Starts a loop. `after` is peek() when it was made: loops made together are no peeks."""
        if after is not None and after is self.peek():
            self.next_start, self._is_named = after.start, after.is_named
            self._is_chosen = True
            self._peeks += 1
        elif not (self.newest and self.newest.batches == 1):
            self._peeks = 0
        # An unsharded loader that counts its own epochs loses nothing by moving on to the next.
        may_be_peek = (is_sharded or self._is_chosen) and self._peeks < MOST_PEEKS
        start = self.next_start
        self.newest = Pass(start, start.copy(), self._is_named, may_be_peek)
        self.next_start = Place(start.epoch + 1)
        self._is_chosen = self._is_named = False
        return self.newest

    def move_on(self, current: Pass) -> None:
        """Moves a loop that found its epoch already finished on to the next epoch."""
        current.start = current.place.copy()
        if current is self.newest:
            self.next_start = Place(current.start.epoch + 1)
