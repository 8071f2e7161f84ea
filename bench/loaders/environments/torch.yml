name: torch
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu
  - torchvision
  - pillow
