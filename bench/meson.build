subdir('manycore')

benchmark_dep = dependency(
  'benchmark',
  required: get_option('benchmarks'),
  allow_fallback: true,
  include_type: 'system',
)
if not benchmark_dep.found()
  subdir_done()
endif

contest_dep = declare_dependency(
  link_with: static_library(
    'contest',
    'contest/contest.cpp',
    'contest/threads.cpp',
    dependencies: benchmark_dep,
    override_options: unity,
    build_by_default: false,
  ),
  include_directories: '.',
  dependencies: [benchmark_dep, penstock_dep],
)

if has_nvcc
  executable(
    'penstock-gpu-bench',
    'cuda/main.cpp',
    'cuda/transfers.cpp',
    link_with: static_library('kernel', 'cuda/kernel.cu', build_by_default: false, kwargs: nvcc_options),
    link_language: 'cpp',
    dependencies: [contest_dep, penstock_cuda_dep],
    build_by_default: false,
  )
endif

executable(
  'loader-limit',
  'loaders/limit.cpp',
  dependencies: [contest_dep, ops_dep, ops_needs, dependency('libturbojpeg', version: '>=3', required: get_option('images'), disabler: true)],
  build_by_default: false,
)

# Each peer is used if it is there.
peers_option = get_option('peers')
peers = []
flags = []
missing = []

folly_dep = dependency('libfolly', required: peers_option, include_type: 'system')
if folly_dep.found()
  peers += [folly_dep, cpp.find_library('glog'), dependency('fmt', include_type: 'system')]
  flags += ['-DHAVE_FOLLY', '-DGLOG_USE_GLOG_EXPORT']
  flags += cpp.get_supported_arguments('-Wno-maybe-uninitialized') # GCC warns inside MPMCQueue
else
  missing += 'folly'
endif

tbb_dep = dependency('tbb', required: peers_option, include_type: 'system')
if tbb_dep.found()
  peers += tbb_dep
  flags += '-DHAVE_TBB'
else
  missing += 'tbb'
endif

foreach name, header : {
  'taskflow': 'taskflow/taskflow.hpp',
  'boost': 'boost/lockfree/spsc_queue.hpp',
  'moodycamel': 'concurrentqueue/blockingconcurrentqueue.h',
  'readerwriterqueue': 'readerwriterqueue/readerwritercircularbuffer.h',
  'atomic_queue': 'atomic_queue/atomic_queue.h',
}
  if cpp.has_header(header, dependencies: peers, required: peers_option)
    flags += '-DHAVE_' + name.to_upper()
  else
    missing += name
  endif
endforeach
flags += '-DMISSING_PEERS="@0@"'.format(missing.length() == 0 ? 'none' : ', '.join(missing))

executable(
  'penstock-bench',
  'lib/async_bench.cpp',
  'lib/bulk_bench.cpp',
  'lib/connector_bench.cpp',
  'lib/data_queue_bench.cpp',
  'lib/queue_bench.cpp',
  'lib/select_bench.cpp',
  'lib/shared_end_bench.cpp',
  'lib/spsc_bench.cpp',
  'lib/wait_post_bench.cpp',
  'lib/waiting_bench.cpp',
  'main.cpp',
  ops_dep.found() ? files('ops/feed_bench.cpp', 'ops/stub_bench.cpp') : [],
  override_options: get_option('optimization') == '0' ? unity : {}, # in one file, each would change the others' inlining
  cpp_args: flags + (ops_dep.found() ? ['-DHAVE_OPS'] : []),
  dependencies: [contest_dep] + peers + (ops_dep.found() ? [ops_dep] : []),
  build_by_default: false,
)
