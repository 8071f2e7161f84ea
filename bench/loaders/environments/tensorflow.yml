name: tensorflow
channels:
  - conda-forge
dependencies:
  - python=3.12
  - tensorflow-cpu
