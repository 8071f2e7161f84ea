"""Epochs and ranks, under the habits of trainers."""

import itertools

import numpy as np
import penstock
import pytest
from PIL import Image

ROWS = 50


@pytest.fixture
def make(tmp_path):
    """Makes loaders whose rows are numbered."""
    for number in range(ROWS):
        Image.new("L", (4, 4), number).save(tmp_path / f"{number:02}.png")
    return lambda batch=4, **options: penstock.Loader(tmp_path, batch, size=4, workers=2, **options)


def rows(batches, most=None):
    return [
        int(row) for x, _ in itertools.islice(batches, most) for row in np.asarray(x)[:, 0, 0, 0]
    ]


def epoch(make, number, **options):
    loader = make(**options)
    loader.set_epoch(number)
    return rows(loader)


@pytest.mark.parametrize("shard", [None, (1, 2)])
@pytest.mark.parametrize("sets_epoch", [False, True])
@pytest.mark.parametrize("peeks", [0, 1, 2])
def test_unused_iterators_and_peeks_keep_a_loaded_state(make, shard, sets_epoch, peeks):
    first = make(shard=shard)
    loop = iter(first)
    rows(loop, 2)
    iter(first)
    loader = make(shard=shard)
    early = iter(loader)
    loader.load_state_dict(first.state_dict())
    for _ in range(peeks):
        next(iter(loader))
        iter(loader)
    if sets_epoch:
        loader.sampler.set_epoch(0)
    assert rows(loader if peeks else early) == rows(loop)
    assert rows(loader) == epoch(make, 1, shard=shard)


def test_one_ranks_peeks_leave_it_in_step(make):
    ranks = [make(shard=(rank, 2)) for rank in range(2)]
    for _ in range(5):
        kept = iter(ranks[0])
        next(kept)
        assert sorted(rows(ranks[0]) + rows(ranks[1])) == list(range(ROWS))


def test_loops_that_are_no_peeks_move_on(make):
    loader = make(shard=(0, 2))
    assert len({tuple(rows(loader, 2)) for _ in range(3)}) == 3
    left, right = zip(*zip(loader, loader, strict=True), strict=True)
    assert [rows(left), rows(right)] == [epoch(make, n, shard=(0, 2)) for n in (3, 4)]
    assert len({tuple(rows(loader, 1)) for _ in range(10)}) == 7


@pytest.mark.parametrize("options", [{}, {"drop_last": True}, {"shard": (1, 3)}])
def test_a_state_from_the_last_step_costs_no_epoch(make, options):
    first = make(**options)
    rows(first, len(first))
    assert first.epoch == 0
    loader = make(**options)
    loader.load_state_dict(first.state_dict())
    assert loader.epoch == 1
    assert [rows(loader), rows(loader)] == [epoch(make, n, **options) for n in (1, 2)]
    loader.load_state_dict(first.state_dict())
    loader.set_epoch(0)
    assert [rows(loader), rows(loader)] == [[], epoch(make, 1, **options)]


@pytest.mark.parametrize(("before", "after"), list(itertools.product([1, 2, 3, 4], repeat=2)))
def test_rank_0s_state_resumes_on_any_number_of_ranks(make, before, after):
    def job(world):
        return [make(12 // world, shard=(rank, world)) for rank in range(world)]

    for steps in range(6):
        old, new = job(before), job(after)
        seen = [row for loader in old for row in rows(loader, steps)]
        state = old[0].state_dict()
        if steps == 4 and before != after and max(before, after) > ROWS % 12:
            with pytest.raises(ValueError, match="fewer rows are left than ranks"):
                new[0].load_state_dict(state)
            continue
        for loader in new:
            loader.load_state_dict(state)
            loader.set_epoch(0)
        rest = [list(loader) for loader in new]
        assert {len(batches) for batches in rest} == {5 - steps}
        assert sorted(seen + [row for batches in rest for row in rows(batches)]) == list(
            range(ROWS)
        )


def test_another_global_batch_resumes_only_between_epochs(make):
    first, loader = make(shard=(0, 2)), make(shard=(2, 3))
    loop = iter(first)
    next(loop)
    with pytest.raises(ValueError, match="2 x a batch of 4, and this run has 3 x 4"):
        loader.load_state_dict(first.state_dict())
    rows(loop)
    loader.load_state_dict(first.state_dict())
    assert rows(loader) == epoch(make, 1, shard=(2, 3))
    same_rank = make(8, shard=(0, 2))
    same_rank.load_state_dict(first.state_dict())
    assert rows(same_rank) == epoch(make, 1, shard=(0, 2))


def test_a_loader_follows_a_job_that_starts_after_it(make, monkeypatch):
    auto, unsaid, whole = make(shard="auto"), make(), make(shard=(0, 1))
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert rows(auto) == rows(make(shard=(1, 2))) and len(auto.sampler) == ROWS // 2
    assert len(rows(whole)) == ROWS
    for refused in (make, lambda: iter(unsaid)):
        with pytest.raises(ValueError, match=r'rank 1 of 2.*shard="auto"'):
            refused()
