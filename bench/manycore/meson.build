# The machine takes the place of ThreadSanitizer's runtime, as GCC calls it.
if cpp.get_id() != 'gcc' or host_machine.system() != 'linux' or host_machine.cpu_family() != 'x86_64' or get_option('b_sanitize') != 'none'
  subdir_done()
endif

manycore_kind = {'include_directories': include_directories('..'), 'build_by_default': false}
executable(
  'penstock-manycore',
  'main.cpp',
  link_whole: [
    static_library('machine', 'machine.cpp', override_options: ['optimization=2'], kwargs: manycore_kind),
    static_library(
      'simulated-contest',
      'contest.cpp',
      cpp_args: ['-DNDEBUG', '-fsanitize=thread', '--param=tsan-instrument-func-entry-exit=0'],
      override_options: ['optimization=2'],
      dependencies: penstock_dep,
      kwargs: manycore_kind,
    ),
  ],
  export_dynamic: true,
  override_options: ['optimization=0'],
  dependencies: [penstock_dep, dependency('CLI11', required: false, disabler: true, include_type: 'system')],
  kwargs: manycore_kind,
)
