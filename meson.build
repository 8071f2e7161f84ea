project(
  'penstock',
  'cpp',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.1',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'b_ndebug=if-release', 'warning_level=3', 'pkgconfig.relocatable=true'],
)

top = not meson.is_subproject()

penstock_dep = declare_dependency(
  include_directories: include_directories('include'),
  dependencies: dependency('threads'),
)
meson.override_dependency('penstock', penstock_dep)

# Static, so that a program starts without a driver and can say what is missing.
cuda_dep = dependency(
  'cuda',
  modules: ['cudart_static'],
  required: get_option('cuda'),
  include_type: 'system',
)
penstock_cuda_dep = disabler()
if cuda_dep.found()
  penstock_cuda_dep = declare_dependency(dependencies: [penstock_dep, cuda_dep])
  meson.override_dependency('penstock-cuda', penstock_cuda_dep)
endif

if top
  add_project_arguments(
    meson.get_compiler('cpp').get_supported_arguments('-Wconversion', '-Wshadow'),
    language: 'cpp',
  )
  # Only the example and the benchmark that have kernels need nvcc.
  wants_nvcc = cuda_dep.found() and not (get_option('tests').disabled() and get_option('benchmarks').disabled())
  has_nvcc = wants_nvcc and add_languages('cuda', required: get_option('cuda'), native: false)
  nvcc_options = {'cuda_args': ['-std=c++20'], 'override_options': ['warning_level=2']}
endif

# A subproject looks for the ops' libraries only on request, whatever its parent's auto_features.
ops_dep = disabler()
ops_needs = []
has_images = false
has_stores = false
has_dlpack = false
if get_option('ops') == 'enabled' or (top and get_option('ops') == 'auto')
  subdir('examples/ops')
endif

if top
  subdir('tools/install')
  subdir('examples/feed')
  subdir('examples/python')
  if not get_option('tests').disabled()
    subdir('examples/basics')
  endif
  subdir('tests')
  subdir('bench')
endif
