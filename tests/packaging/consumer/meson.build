project('consumer', 'cpp', meson_version: '>=1.12', default_options: {'cpp_std': 'c++23'})

executable('consumer', 'main.cpp', dependencies: dependency('penstock'))
