# The checker takes the place of ThreadSanitizer's runtime, as GCC calls it.
model_option = get_option('model').require(
  cpp.get_id() == 'gcc' and not get_option('b_sanitize').contains('thread') and not get_option('b_sanitize').contains('address'),
  error_message: 'the model checker needs GCC, and no sanitizer',
)
cli_dep = dependency('CLI11', required: model_option, allow_fallback: true, include_type: 'system')
if not cli_dep.found() or not cpp.has_header('relacy/relacy.hpp', required: model_option)
  subdir_done()
endif

has_model = true

checker = static_library(
  'checker',
  'checker/relacy.cpp',
  cpp_args: ['-U_FORTIFY_SOURCE', '-fno-semantic-interposition'], # its threads longjmp between stacks
  override_options: ['cpp_std=c++14', 'optimization=2'],
)

model_flags = ['-DPENSTOCK_SYSTEM_HEADER="system_model.hpp"', '-DNDEBUG']
model_driver = static_library(
  'model-driver',
  'checker/hooks.cpp',
  'main.cpp',
  cpp_args: model_flags,
  override_options: ['optimization=1'],
  dependencies: [penstock_dep, cli_dep],
)

model_kind = {
  'sources': files(
    'checker_scenarios.cpp',
    'connector_scenarios.cpp',
    'data_queue_scenarios.cpp',
    'lock_scenarios.cpp',
    'queue_scenarios.cpp',
    'select_scenarios.cpp',
    'ticket_scenarios.cpp',
    'wait_post_scenarios.cpp',
  ),
  'link_whole': model_driver,
  'link_with': checker,
  'override_options': unity + {'optimization': '1'},
  'pie': false, # so that a trace's addresses suit addr2line
  'link_args': '-no-pie',
}
model_flags += ['-fsanitize=thread', '--param=tsan-instrument-func-entry-exit=0', '-g1']

model = executable('model', cpp_args: model_flags, dependencies: penstock_dep, kwargs: model_kind)
test('model', model, args: ['--depth=0', '--seeds=2500'], priority: 1, timeout: 5 * minutes)

# mutate.py writes its copy of the library, and then builds this.
executable(
  'model-mutants',
  cpp_args: model_flags + ['-I' + meson.current_build_dir() / 'mutated'],
  build_by_default: false,
  kwargs: model_kind,
)
