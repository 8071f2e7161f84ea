# What "meson install" gives of the library. Its files find the prefix from where they are.
install_subdir('../../include/penstock', install_dir: get_option('includedir'))

import('pkgconfig').generate(
  name: 'penstock',
  description: 'Ordered pipelines that feed GPUs; needs C++23',
  extra_cflags: '-pthread',
  libraries: '-pthread',
  install_dir: get_option('datadir') / 'pkgconfig',
)

cmake = import('cmake')
cmake_folder = get_option('datadir') / 'cmake/penstock'
cmake.configure_package_config_file(
  name: 'penstock',
  input: 'penstockConfig.cmake.in',
  configuration: {'includedir': get_option('includedir')},
  install_dir: cmake_folder,
)
# Meson's own function for this needs CMake.
configure_file(
  input: 'penstockConfigVersion.cmake.in',
  output: 'penstockConfigVersion.cmake',
  configuration: {'version': meson.project_version()},
  install_dir: cmake_folder,
)
