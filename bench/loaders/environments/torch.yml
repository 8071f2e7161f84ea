name: torch
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip
  - pip: [torch>=2.16, torchvision>=0.29, pillow>=13.1, webdataset>=1]
