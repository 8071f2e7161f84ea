# The machine takes the place of ThreadSanitizer's runtime, as GCC calls it.
if cpp.get_id() != 'gcc' or host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64' or get_option('b_sanitize') != 'none'
  subdir_done()
endif

manycore_kind = {'include_directories': include_directories('..'), 'build_by_default': false}
machine = static_library('machine', 'machine.cpp', override_options: ['optimization=2'], kwargs: manycore_kind)
simulated_kind = manycore_kind + {
  'cpp_args': ['-DNDEBUG', '-fsanitize=thread', '--param=tsan-instrument-func-entry-exit=0'],
  'override_options': unity + {'optimization': '2'},
}
executable(
  'penstock-manycore',
  'main.cpp',
  link_whole: [machine, static_library('simulated-contest', 'contest.cpp', dependencies: penstock_dep, kwargs: simulated_kind)],
  export_dynamic: true,
  override_options: ['optimization=0'],
  dependencies: [penstock_dep, dependency('CLI11', required: false, disabler: true, include_type: 'system')],
  kwargs: manycore_kind,
)

if ops_dep.found()
  ops_headers = [ops_needs, ops_dep.partial_dependency(includes: true)]
  executable(
    'penstock-manycore-engine',
    link_whole: [machine, static_library('simulated-engine', 'engine.cpp', engine_sources, dependencies: ops_headers, kwargs: simulated_kind)],
    export_dynamic: true,
    kwargs: manycore_kind,
  )
endif
