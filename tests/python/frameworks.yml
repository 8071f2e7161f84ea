# What the Python module is tested with. The Python is the one in environment.yml.
name: frameworks
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch-cpu
  - jax
  - jaxlib=*=cpu*
  - pillow
  - pytest
