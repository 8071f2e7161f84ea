hidden = {'gnu_symbol_visibility': 'inlineshidden', 'dependencies': [penstock_dep]}
debug_side = static_library('debug-side', 'debug_side.cpp', cpp_args: '-UNDEBUG', kwargs: hidden)
test(
  'shared-libraries',
  executable(
    'test-shared',
    'shared_test.cpp',
    cpp_args: '-DNDEBUG',
    link_whole: debug_side,
    link_with: shared_library('other-side', 'other_side.cpp', kwargs: hidden),
    kwargs: hidden + {'dependencies': [penstock_dep, catch_main_dep]},
  ),
  suite: 'library',
  timeout: 5 * minutes,
)

test(
  'headers',
  python,
  args: [files('headers_test.py'), cpp.cmd_array(), get_option('cpp_args')],
  suite: ['library', 'headers'],
  timeout: 5 * minutes,
)
