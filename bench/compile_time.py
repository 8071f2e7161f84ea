"""What including a header costs, beside including only the standard headers that it needs."""

import argparse
import re
import statistics
import subprocess
import time
from pathlib import Path

INCLUDE = Path(__file__).parents[1] / "include"


def seconds(command: list[str], source: str) -> float:
    start = time.perf_counter()
    subprocess.run([*command, "-c", "-o", "/dev/null", "-"], input=source, text=True, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="c++")
    parser.add_argument("headers", nargs="*", default=["queue.hpp", "penstock.hpp"])
    options = parser.parse_args()
    command = [options.compiler, "-std=c++23", "-O2", f"-I{INCLUDE}", "-xc++"]
    for header in options.headers:
        ours = f"#include <penstock/{header}>\n"
        text = subprocess.check_output([*command, "-E", "-dI", "-"], input=ours, text=True)
        # Each part starts with the marker of the file that its lines come from.
        parts = re.split(r'^# \d+ (?=")', text, flags=re.M)
        own = "".join(part for part in parts if part.startswith(f'"{INCLUDE}'))
        standard = "\n".join(sorted(set(re.findall(r"^#include <.*>", own, re.M))))
        turns = [(seconds(command, ours), seconds(command, standard)) for _ in range(15)]
        ratio = statistics.median(whole / part for whole, part in turns)
        print(f"{header}: {min(turns)[0]:.2f} s, {ratio:.2f}x its standard headers")


if __name__ == "__main__":
    main()
