"""with_lightning.py DATA OUT STEP...: trains on two ranks, and again from each step's checkpoint.

Lightning starts the second rank itself, after the first has made its loader.
"""

import json
import sys
from pathlib import Path

import lightning
import penstock
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

data, out, *steps = sys.argv[1:]


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.seen = []

    def training_step(self, batch):
        rows = torch.from_dlpack(batch[0])[:, 0, 0, 0]
        self.seen.append([self.current_epoch, rows.tolist()])
        return (self.weight * rows).mean()

    def validation_step(self, batch):
        assert len(batch[0]) == len(batch[1])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.001)


def fit(name, checkpoint=None):
    loader = penstock.Loader(data, batch_size=4, size=8, shard="auto")
    saver = ModelCheckpoint(out, "{step}", every_n_train_steps=1, save_top_k=-1)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=2,
        strategy="ddp",
        max_epochs=3,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        enable_checkpointing=checkpoint is None,
        callbacks=[] if checkpoint else [saver],
    )
    model = Model()
    validation = None if checkpoint else penstock.Loader(data, size=8, shard="auto")
    trainer.fit(model, loader, validation, ckpt_path=checkpoint)
    Path(out, f"{name}.{trainer.global_rank}").write_text(json.dumps(model.seen))


fit("whole")
for step in steps:
    fit(step, Path(out, f"step={step}.ckpt"))
