project(
  'penstock',
  'cpp',
  version: '0.3.0',
  license: 'Apache-2.0',
  meson_version: '>=1.12',
  default_options: {
    'cpp_std': 'c++23',
    'buildtype': 'release',
    'b_ndebug': 'if-release',
    'warning_level': '3',
    'pkgconfig.relocatable': true,
    'cuda_link_args': [], # nvcc links nothing here, and would refuse the -Wl options in LDFLAGS
  },
)

top = not meson.is_subproject()
cpp = meson.get_compiler('cpp')

# The newest cross compilers are a release behind, and can build the library but not the ops.
oldest = {'gcc': meson.is_cross_build() ? '15' : '16', 'clang': '22'}.get(cpp.get_id(), '0')
if cpp.version().version_compare('<' + oldest)
  error('Penstock needs GCC 16 or Clang 22 or later, but the C++ compiler is', cpp.get_id(), cpp.version())
endif

# For the targets that have many files. The standard headers take seconds in each translation unit.
unity = {'unity': 'on', 'unity_size': '17'}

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
    cpp.get_supported_arguments('-Wconversion', '-Wshadow'),
    language: 'cpp',
  )
endif

# A subproject looks for the ops' libraries only on request, whatever its parent's auto_features.
wants_ops = get_option('ops') == 'enabled' or (top and get_option('ops') == 'auto')

# Only kernels need nvcc. They include no header of the library, so any nvcc will do, with its own
# host compiler.
has_nvcc = cuda_dep.found() and (top or wants_ops) and add_languages('cuda', required: false, native: false)
nvcc_options = {'override_options': {'cuda_std': 'c++20', 'warning_level': '2'}}

ops_dep = disabler()
ops_cuda_dep = disabler()
ops_device_dep = disabler()
ops_needs = []
has_images = false
has_stores = false
has_dlpack = false
if wants_ops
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
