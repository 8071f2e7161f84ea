"""Which of a job's ranks this process is, and which shard it therefore takes."""

import sys

from penstock import _core

Rank = tuple[int, int]
Shard = str | tuple[int, int] | None


def this_rank() -> Rank | None:
    """(rank, world), or None if nothing says that this process is part of a job."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return _core.launched_shard()


def follows_job(shard: Shard) -> bool:
    return shard is None or shard == "auto"


def rank_for(shard: Shard, found: Rank | None) -> Rank:
    """The (rank, world) to use when `shard` is None or "auto"."""
    rank, world = found or (0, 1)
    if shard is None and world > 1:
        raise ValueError(
            f'this is rank {rank} of {world}, and no shard is given: give shard="auto" to share '
            "out the rows, or shard=(0, 1) for every rank to get them all"
        )
    return rank, world


def shard_text(shard: Shard) -> str:
    match shard:
        case str(text):
            return text
        case (rank, world):
            return f"{rank}/{world}"
    raise TypeError(f'shard must be None, "auto", "RANK/WORLD" or (rank, world), not {shard!r}')
