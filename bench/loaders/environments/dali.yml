name: dali
channels:
  - conda-forge
dependencies:
  - nvidia-dali-python
