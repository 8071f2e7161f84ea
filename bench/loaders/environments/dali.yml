name: dali
channels:
  - conda-forge
dependencies:
  - python=3.14 # its image codecs have no build for 3.15
  - pip
  - pip: [nvidia-dali-cuda130>=2.4, numpy]
