"""with_accelerate.py DATA OUT STEP...: trains, and again from each step's checkpoint.

Only the first rank saves a loader's state, and only it looks at a batch beforehand.
"""

import json
import sys
from pathlib import Path

import penstock
import torch
from accelerate import Accelerator

data, out, *steps = sys.argv[1:]


def fit(name, step=0):
    accelerator = Accelerator(cpu=True)
    loader = penstock.Loader(data, batch_size=4, size=8, shard="auto")
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    accelerator.register_for_checkpointing(loader)
    if step:
        accelerator.load_state(f"{out}/step{step}")
    if accelerator.is_main_process:
        next(iter(loader))

    seen = []
    for epoch in range(step // len(loader), 3):
        for images, _ in loader:
            rows = torch.from_dlpack(images)[:, 0, 0, :1]
            seen.append([epoch, rows.flatten().tolist()])
            accelerator.backward(model(rows.float()).mean())
            optimizer.step()
            if name == "whole":
                accelerator.save_state(f"{out}/step{len(seen)}")
    Path(out, f"{name}.{accelerator.process_index}").write_text(json.dumps(seen))
    accelerator.wait_for_everyone()


fit("whole")
for step in steps:
    fit(step, int(step))
torch.distributed.destroy_process_group()
