"""Makes tables, and the chart of docs/performance.md, from runs of ./dev bench.

usage: report.py CHART.svg RUN.json...       Each figure is the median over the runs.
"""

import json
import math
import statistics
import sys
from pathlib import Path

import matplotlib.pyplot as plt

SHAPES = ("1x1", "4x1", "1x4", "4x4", "16x16")
CAPACITIES = (16, 1000, 65536)
ITEMS = ("8B", "128B", "string", "unique_ptr")
CHARTED = ("penstock", "moodycamel", "folly", "tbb", "mutex")


class Runs:
    def __init__(self, files: list[str]) -> None:
        self.runs = [
            {
                row["name"].split("/iterations")[0]: row
                for row in json.loads(Path(file).read_text())["benchmarks"]
            }
            for file in files
        ]

    def median(self, contest: str, counter: str) -> float:
        return float(statistics.median(run[contest][counter] for run in self.runs))

    def ratio(self, contest: str) -> str:
        """In bold if it misses its target."""
        ratio = self.median(contest, "ratio")
        text = f"{ratio:.{0 if ratio >= 10 else 2}f}"
        return f"**{text}**" if ratio < self.median(contest, "target") else text


def print_tables(runs: Runs) -> None:
    print("| Threads | " + " | ".join(ITEMS) + " |\n" + "|---" * 5 + "|")
    for shape in SHAPES:
        cells = (
            " / ".join(runs.ratio(f"queue/{shape}/{size}/{item}") for size in CAPACITIES)
            for item in ITEMS
        )
        print(f"| {shape} | {' | '.join(cells)} |")
    queues = [name for name in runs.runs[0] if name.startswith("queue/")]
    mean = math.exp(statistics.mean(math.log(runs.median(name, "ratio")) for name in queues))
    print(f"\nThe geometric mean is {mean:.2f}.\n")

    print("| Contest | Penstock | Ratio | Target |\n" + "|---" * 4 + "|")
    for name, row in runs.runs[0].items():
        if name not in queues:
            rounded = float(f"{runs.median(name, 'penstock'):.3g}")
            score = f"{rounded:g} {row['label']}"
            print(f"| `{name}` | {score} | {runs.ratio(name)} | {round(row['target'], 2) or ''} |")


def draw_chart(runs: Runs, path: str) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "penstock"})
    figure, axes = plt.subplots(figsize=(8, 3.5), layout="constrained")
    scores = {
        name: [runs.median(f"queue/{shape}/1000/8B", name) for shape in SHAPES] for name in CHARTED
    }
    for index, (name, heights) in enumerate(scores.items()):
        places = [shape + (index - 2) / 6 for shape in range(len(SHAPES))]
        axes.bar_label(axes.bar(places, heights, 1 / 6, label=name), fmt="%.0f", fontsize=7)
    axes.set_xticks(range(len(SHAPES)), SHAPES)
    axes.set(
        xlabel="producers x consumers",
        ylabel="million items a second",
        title="8-byte items, capacity 1,000",
    )
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None, "Type": None, "Format": None})


if __name__ == "__main__":
    all_runs = Runs(sys.argv[2:])
    print_tables(all_runs)
    draw_chart(all_runs, sys.argv[1])
