"""The small programs print what they say, and the manual's C++ is those programs.

usage: docs_test.py PROGRAM...
"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[1]
BASICS = ROOT / "examples/basics"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = [Path(argument).resolve() for argument in sys.argv[1:]]


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


class DocsTest(unittest.TestCase):
    def test_each_program_prints_what_its_comment_says(self):
        for program in PROGRAMS:
            source = (BASICS / f"{program.name}.cpp").read_text()
            output = subprocess.check_output([program], text=True)
            self.assertEqual(
                set(output.split()), set(re.findall(r"std::println.*// (\S+)", source))
            )

    def test_each_program_is_short(self):
        for file in BASICS.glob("*.c*[pu]"):
            self.assertLess(len(file.read_text().splitlines()), 60, file.name)

    def test_each_snippet_is_a_program(self):
        sources = [file.read_text() for file in BASICS.glob("*.cpp")]
        for page in PAGES:
            for snippet in re.findall(r"```cpp\n(.*?)```", page.read_text(), re.S):
                self.assertIn(snippet, sources, page.name)

    def test_each_python_recipe_is_a_program(self):
        sources = [file.read_text() for file in ROOT.glob("examples/python/*.py")]
        recipes = re.findall(r"```python\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S)
        self.assertEqual([recipe in sources for recipe in recipes], [True] * 3)

    def test_each_link_leads_somewhere(self):
        for page in PAGES:
            for path, anchor in re.findall(r"\]\(([^)#: ]*)#?([^): ]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page.name}: {path}")
                if anchor:
                    self.assertIn(anchor, anchors_in(target), f"{page.name}: {path}")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
