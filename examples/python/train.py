"""Trains a small model on Fashion-MNIST.

python train.py FOLDER
torchrun --nproc-per-node 2 train.py FOLDER
"""

import sys
from functools import partial

import penstock
import torch
from torch import distributed, nn

EPOCHS = 3

torch.manual_seed(0)
model: nn.Module = nn.Sequential(
    nn.Flatten(), nn.Linear(28 * 28, 256), nn.ReLU(), nn.Linear(256, 10)
)
is_shared = distributed.is_torchelastic_launched()
if is_shared:
    distributed.init_process_group("gloo")
    model = nn.parallel.DistributedDataParallel(model)

shard = "auto" if is_shared else None
make_loader = partial(penstock.Loader, sys.argv[1], normalize=True, shard=shard, framework="torch")
train, test = make_loader(batch_size=128), make_loader(batch_size=1000, split="test")
optimizer = torch.optim.Adam(model.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, EPOCHS * len(train))

for epoch in range(EPOCHS):
    counts = torch.zeros(3, dtype=torch.int64)  # rows trained on, tested, and right
    for images, labels in train:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()
        schedule.step()
        counts[0] += len(labels)
    with torch.no_grad():
        for images, labels in test:
            counts[1] += len(labels)
            counts[2] += (model(images).argmax(1) == labels).sum()
    if is_shared:
        distributed.all_reduce(counts)
    if not is_shared or distributed.get_rank() == 0:
        print(f"epoch {epoch}: {counts[0]} rows, test accuracy {counts[2] / counts[1]:.1%}")

if is_shared:
    distributed.destroy_process_group()
