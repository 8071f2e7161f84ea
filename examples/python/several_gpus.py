"""Each rank trains on its own share of the rows, on its own GPU, or without one on the CPU."""

import os

import penstock
import torch
from torch import distributed, nn

on_gpu = torch.cuda.is_available()
device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
distributed.init_process_group("nccl" if on_gpu else "gloo")

torch.manual_seed(0)  # all ranks need the same data
inputs = torch.rand(1001, 4)
data = torch.utils.data.TensorDataset(inputs, inputs.sum(1, keepdim=True))
loader = penstock.Loader(data, batch_size=50, shard="auto", device=device, framework="torch")

model = nn.parallel.DistributedDataParallel(nn.Linear(4, 1).to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
rows = torch.zeros((), dtype=torch.int64, device=device)
for _epoch in range(10):
    for x, y in loader:  # every rank gets the same number of batches
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
        rows += len(x)

distributed.all_reduce(rows)
if distributed.get_rank() == 0:
    print(f"{rows} rows, loss {loss:.2f}")
distributed.destroy_process_group()
# 10010 rows, loss 0.00
