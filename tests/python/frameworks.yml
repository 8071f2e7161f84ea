# What the Python module is tested with. This PyTorch uses the system's libstdc++.
name: frameworks
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip
  - pip:
      - torch>=2.16
      - jax>=0.12
      - lightning>=2.6
      - accelerate>=1.16
      - pillow>=13.1
      - pytest>=9.1
