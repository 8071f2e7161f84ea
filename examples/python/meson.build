has_python = false
# An ordinary interpreter cannot load a module that was built with a sanitizer.
python_option = get_option('python').disable_auto_if(get_option('b_sanitize').contains('address') or get_option('b_sanitize').contains('thread'))
if not has_dlpack or python_option.disabled()
  subdir_done()
endif
host_python = import('python').find_installation(get_option('interpreter'), pure: false, required: python_option)
if not host_python.found()
  subdir_done()
endif
python_needs = [
  ops_dep,
  dlpack_dep,
  host_python.dependency(required: python_option, include_type: 'system'),
  dependency('pybind11', version: '>=3.1', required: python_option, include_type: 'system'),
]
if not (python_needs[2].found() and python_needs[3].found())
  subdir_done()
endif
has_python = true

# All but the GPU, since the tests also link it with a simulated one.
bindings = static_library(
  'penstock-bindings',
  'convert.cpp',
  'data.cpp',
  'errors.cpp',
  'loader.cpp',
  'module.cpp',
  'nodes.cpp',
  'options.cpp',
  'process.cpp',
  'producers.cpp',
  'structure.cpp',
  'tensor_node.cpp',
  'user_code.cpp',
  cpp_args: '-DPENSTOCK_VERSION="@0@"'.format(meson.project_version()),
  gnu_symbol_visibility: 'inlineshidden',
  # They compile slowly, so a level lower.
  override_options: unity + {'optimization': {'3': '2', '1': '0'}.get(get_option('optimization'), get_option('optimization'))},
  dependencies: python_needs,
)
# The module has its own libstdc++, since Python's may be older. It exports none of that, so neither
# copy is used in the other's place.
exports = meson.current_source_dir() / 'exports.map'
module_kind = {
  'link_whole': bindings,
  'link_args': ['-static-libstdc++', '-Wl,--version-script=' + exports],
  'link_depends': exports,
}
subdir('package/penstock')
