# The formatters and linters that .ci/lint runs. Pinned, since their verdicts change by version.
name: lint
channels:
  - conda-forge
dependencies:
  - clang=22.1.0 # for its built-in headers
  - clang-tools=22.1.0
  - actionlint
  - shellcheck=0.11.0
  - python=3.15
  - pip
  - pip:
      - ruff==0.17.8
      - mypy==2.5.0
      - numpy>=2.6 # for its types
