"""Weakens each memory ordering, and removes each fence and wake-up, of the library in turn.

Each such mutant must fail a scenario, or be listed in survivors.toml with the reason why it need
not. All of them are compiled into one program, which takes the number of the one to switch on.
"""

import argparse
import os
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).parent
LIBRARY = HERE.parents[1] / "include"

# The checker stands in for these.
REPLACED = {"system.hpp", "system_linux.hpp", "system_portable.hpp"}

# The scenarios that run a header's code, where that is not all of them.
SCENARIOS = {
    "ticket_ring.hpp": "tickets/",
    "awaiter.hpp": "async/",
    "on_ready.hpp": "async/",
    "selection.hpp": "select/",
    "batch_pool.hpp": "data_queue/",
    "connector_core.hpp": "connector/",
    "item_table.hpp": "connector/",
    "position_counter.hpp": "connector/on_demand/",
    "position_slots.hpp": "connector/",
    "sequencer.hpp": "connector/",
}

# The depth of the exhaustive search, the number of random runs, and perhaps which scenarios.
# A call that spans a whole session of tickets is rare, so those scenarios get more runs.
EFFORTS = ((0, 20, ""), (0, 300, ""), (0, 3000, ""), (0, 120000, "queue/tickets/"), (1, 15000, ""))

WEAKER = {"acquire": ["relaxed"], "release": ["relaxed"], "acq_rel": ["acquire", "release"]}
TARGET = re.compile(
    r"""
    (?P<comment>//.*)
    | (?<=[(\ ])(?<!&&\ )(?<!>\()(?<!const\()(?:detail::)?(?P<order>acquire|release|acq_rel)(?=\))
    | (?<=[ ])(?<!void\ )(?P<call>
        (?:[\w.>()-]*[.>])?
        (?:light_fence|heavy_fence|futex_wake|unpark|notify|wake|wake_\w+|sequence_if_awaited|sequence_now
          |interrupt|interrupt_locks|announce)
        \((?:[^;{}]*?|[^;]*?\{[^{}]*\})\)
      )(?=;|\ :)
    | (?P<flag>wakes_\.\w+)(?=\ \|?=)
    """,
    re.VERBOSE,
)
FUNCTION = re.compile(r"^(?:  )?[^ /].*?([~\w]+)\(.*(?:[{,]|\})$|^(?:class|struct) (\w+)", re.M)


def mutate(path, text, mutants):
    """The text with a switch at each target. Appends their names to `mutants`."""

    def switch(match, change):
        scopes = FUNCTION.findall(text[: text.index("\n", match.start())])
        name = f"{path.name} {''.join(scopes[-1])}: {change}"
        earlier = sum(other == name or other.startswith(name + " #") for other in mutants)
        mutants.append(f"{name} #{earlier + 1}" if earlier else name)
        return f"(::penstock::model::mutant == {len(mutants) - 1})"

    def replace(match):
        if order := match["order"]:
            cases = [
                f"{switch(match, f'{order} -> {weak}')} ? std::memory_order_{weak} : "
                for weak in WEAKER[order]
            ]
            return f"({''.join(cases)}std::memory_order_{order})"
        if call := match["call"]:
            callee = re.match(r"(?:\w+\(\w+\)\.)?[^(]*", call)[0]
            return f"({switch(match, 'no ' + callee)} ? void() : {call})"
        if flag := match["flag"]:
            return f"({switch(match, 'no ' + flag)} ? ::penstock::model::unused_flag : {flag})"
        return match[0]

    return TARGET.sub(replace, text)


def write_library(folder):
    mutants = []
    for path in sorted(LIBRARY.rglob("*.hpp")):
        text = path.read_text()
        if path.name not in REPLACED:
            text = mutate(path, text, mutants)
        copy = folder / path.relative_to(LIBRARY)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if not copy.exists() or copy.read_text() != text:
            copy.write_text(text)
    return mutants


def catcher(program, number, name, efforts):
    """The scenario that fails, looking harder and harder, or None."""
    scenarios = SCENARIOS.get(name.split()[0], "/")
    for depth, seeds, only in efforts:
        command = [program, only or scenarios, "--quiet", f"--mutant={number}", f"--depth={depth}"]
        result = subprocess.run([*command, f"--seeds={seeds}"], capture_output=True, text=True)
        if result.returncode < 0:
            return "a crash"
        if result.returncode != 0:
            return re.search(r"FAILED (.*?) --", result.stdout)[1]
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the mutants' names")
    parser.add_argument("--quick", action="store_true", help="leave out the hardest search")
    arguments = parser.parse_args()
    efforts = EFFORTS[:-1] if arguments.quick else EFFORTS

    mutants = write_library(arguments.build / "tests/model/mutated")
    target = "tests/model/model-mutants"
    subprocess.run(["ninja", "--quiet", "-C", arguments.build, target], check=True)
    program = arguments.build / target
    subprocess.run([program, "--quiet", "--depth=0", "--seeds=3000"], check=True)

    reasons = tomllib.loads((HERE / "survivors.toml").read_text())
    chosen = [number for number, name in enumerate(mutants) if re.search(arguments.only, name)]
    wrong = [f"{name}: is in survivors.toml, but no mutant" for name in reasons.keys() - mutants]
    caught = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for number, scenario in zip(
            chosen,
            pool.map(lambda number: catcher(program, number, mutants[number], efforts), chosen),
            strict=True,
        ):
            name = mutants[number]
            print(f"{name:<72}", scenario or f"SURVIVES. {reasons.get(name, '')}", flush=True)
            caught += scenario is not None
            if (scenario is None) != (name in reasons):
                wrong.append(f"{name}: {'is no survivor' if scenario else 'needs a test'}")
    print(f"{caught} of {len(chosen)} mutants caught", *wrong, sep="\n")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
