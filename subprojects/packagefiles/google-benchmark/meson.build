project(
  'benchmark',
  'cpp',
  version: '1.9.5',
  license: 'Apache-2.0',
  default_options: ['warning_level=0'],
)

sources = []
foreach name : '''benchmark benchmark_api_internal benchmark_name benchmark_register
                  benchmark_runner check colorprint commandlineflags complexity console_reporter
                  counter csv_reporter json_reporter perf_counters reporter statistics string_util
                  sysinfo timers'''.split()
  sources += 'src' / name + '.cc'
endforeach

headers = declare_dependency(
  compile_args: '-DBENCHMARK_STATIC_DEFINE',
  include_directories: include_directories('include', is_system: true),
  dependencies: dependency('threads'),
)
benchmark_dep = declare_dependency(
  link_with: static_library(
    'benchmark',
    sources,
    cpp_args: ['-DHAVE_STD_REGEX', '-DBENCHMARK_VERSION="v1.9.5"'],
    dependencies: headers,
  ),
  dependencies: headers,
)
