"""Names what a run of Meson's tests skipped, and why.

usage: list_skipped.py TESTLOG.json
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A case's name and its reason, as unittest -v, pytest -rs and Catch2 print them.
SKIPPED_CASES = (
    r"^(\w+) \(.*\)\s(?:.* )?\.\.\. skipped ['\"](.*)['\"]$",
    r"^SKIPPED \[\d+\] (\S+): (.*)$",
    r"^(\S+): SKIPPED:\nexplicitly with message:\n\s*(.*)$",
)


def skipped(log: Path) -> Iterator[str]:
    for line in log.read_text().splitlines():
        test = json.loads(line)
        name = test["name"].split(":")[-1]
        output = test.get("stdout", "") + test.get("stderr", "")
        if test["result"] == "SKIP":
            yield f"{name}: {output.strip()}"
        for pattern in SKIPPED_CASES:
            for case, reason in re.findall(pattern, output, re.MULTILINE):
                yield f"{name}, {case}: {reason}"


if __name__ == "__main__":
    if lines := sorted(skipped(Path(sys.argv[1]))):
        print("\nSkipped:", *lines, sep="\n  ")
