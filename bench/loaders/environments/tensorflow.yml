name: tensorflow
channels:
  - conda-forge
dependencies:
  - python=3.14 # the newest that TensorFlow is built for
  - pip
  - pip: [tensorflow-cpu>=2.22, numpy<2.5] # it fails to import with NumPy 2.6
