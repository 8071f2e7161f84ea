"""A Dataset of sentences, in batches that are padded to their longest row."""

import penstock


class Sentences:
    lines = ("a pipe", "feeds", "the turbine")

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, index: int) -> dict[str, object]:
        return {"tokens": list(self.lines[index].encode()), "text": self.lines[index]}


loader = penstock.Loader(Sentences(), batch_size=2, shuffle=False, pad=0, framework="numpy")
for batch in loader:
    print(batch["tokens"].shape, batch["text"])
# (2, 6) ['a pipe', 'feeds']
# (1, 11) ['the turbine']
