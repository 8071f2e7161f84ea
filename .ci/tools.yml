# The formatters and linters that .ci/lint runs. Pinned, since their verdicts change by version.
name: lint
channels:
  - conda-forge
dependencies:
  - clang=22.1.0 # for its built-in headers
  - clang-tools=22.1.0
  - ruff=0.16.9
  - mypy=2.3.0
  - numpy # for its types
  - actionlint
  - shellcheck=0.11.0
