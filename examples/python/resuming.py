"""A run stops after two batches, and another goes on with the third."""

import json

import penstock


def make_loader() -> penstock.Loader:
    return penstock.Loader(range(10), batch_size=2, seed=7, framework="numpy")


seen = []
loader = make_loader()
for step, batch in enumerate(loader, start=1):
    seen += batch.tolist()
    checkpoint = json.dumps(loader.state_dict())  # store it beside the model's
    if step == 2:
        break

loader = make_loader()  # as in a new process, which may have other workers
loader.load_state_dict(json.loads(checkpoint))
for batch in loader:
    seen += batch.tolist()

unbroken = [row for batch in make_loader() for row in batch.tolist()]
print(len(seen), seen == unbroken)
# 10 True
