"""What a user's compiler makes of the headers.

usage: headers_test.py COMPILER [FLAGS...]
"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
HEADERS = sorted(file.name for file in ROOT.glob("include/penstock/*.hpp"))
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
COMPILER = [*sys.argv[1:], "-std=c++23", f"-I{ROOT}/include", f"-isystem{ROOT}/tests/cuda/sim"]


def including(*headers):
    return "".join(f"#include <penstock/{header}>\n" for header in headers)


def compiled(source, *flags):
    command = [*COMPILER, *flags, "-xc++", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


class HeadersTest(unittest.TestCase):
    def assert_one_error(self, result, words):
        errors = re.findall(r"^\S.* error: (.*)", result.stderr, re.M)  # not those within a note
        self.assertEqual(len(errors), 1, result.stderr)
        self.assertIn(words, errors[0])

    def test_each_compiles_alone_without_a_warning(self):
        for header in HEADERS:
            result = compiled(including(header), "-fsyntax-only", *WARNINGS)
            self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_a_debug_build_has_no_warning(self):
        program = "void f() { Queue<int> q(1); Connector<int> c(1, 1, 1); DataQueue<int> d(1); }"
        source = f"{including('penstock.hpp')} using namespace penstock; {program}"
        result = compiled(source, "-S", "-o-", *WARNINGS)
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_an_older_language_gives_one_error(self):
        for header in HEADERS:
            result = compiled(including(header), "-fsyntax-only", "-std=c++20")
            self.assert_one_error(result, "needs C++23")

    def test_a_wrong_type_gives_one_error(self):
        for statement, words in (
            ("Queue<int&> q(1); (void)q.pop();", "T must be"),
            ("QueueList<void> q(1, 1); q[0].close();", "T must be"),
            ("Connector<std::mutex> q(1, 1, 1); (void)q.pop(0);", "T must be"),
            ("DataQueue<const int> q(1); (void)q.pop();", "T must be"),
            ("DataQueue<int, int> q(1); (void)q.reserve({1});", "Backend must model"),
            ("Queue<std::pair<Wait, int>> q(1); (void)q.emplace(Wait(), 1);", "last argument"),
            ('TaskGroup g; g.spawn("", [](int) {});', "a task takes"),
        ):
            with self.subTest(statement):
                source = f"using namespace penstock; int main() {{ {statement} }}"
                self.assert_one_error(
                    compiled(including("penstock.hpp") + source, "-fsyntax-only"), words
                )

    def test_no_macro_leaks_and_windows_h_is_not_included(self):
        parts = re.split(r'^# \d+ "', compiled(including(*HEADERS), "-E", "-dD").stdout, flags=re.M)
        files = {part.partition('"')[0] for part in parts}
        own = "".join(part for part in parts if part.startswith(f"{ROOT}/include/"))
        self.assertIn("class Queue", own)
        self.assertEqual(re.findall(r"^#(?:define|undef).*", own, re.M), [])
        self.assertEqual([file for file in files if file.lower().endswith("/windows.h")], [])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
