"""Each folder of the ops includes only those above it in docs/architecture.md."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[1]
OPS = ROOT / "examples/ops"
LAYERS = re.findall(
    r"^\| `(\w+)/` \|", (ROOT / "docs/architecture.md").read_text().partition("## The ops")[2], re.M
)


class LayersTest(unittest.TestCase):
    def test_every_file_is_in_a_layer(self):
        self.assertEqual({entry.name for entry in OPS.iterdir()}, {*LAYERS, "meson.build"})

    def test_no_layer_includes_one_below_it(self):
        for depth, layer in enumerate(LAYERS):
            for file in (OPS / layer).rglob("*.*"):
                included = set(re.findall(r'#include "(?:ops/|\.\./)(\w+)/', file.read_text()))
                with self.subTest(str(file.relative_to(OPS))):
                    self.assertLessEqual(included, set(LAYERS[: depth + 1]))


if __name__ == "__main__":
    unittest.main()
