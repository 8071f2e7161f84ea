catch_options = {
  'version': '>=3',
  'required': get_option('tests'),
  'default_options': ['tests=false'],
  'allow_fallback': true,
  'include_type': 'system',
}
catch_dep = dependency('catch2', kwargs: catch_options)
if not catch_dep.found()
  if get_option('tests').allowed()
    test('all', find_program('sh'), args: ['-c', 'echo "needs Catch2 3, from the system or subprojects/catch2.wrap"; exit 1'])
  endif
  subdir_done()
endif
catch_main_dep = dependency('catch2-with-main', kwargs: catch_options)

python = import('python').find_installation()
minutes = 60
is_linux = host_machine.system() == 'linux'
# For tests of code that is compiled elsewhere, or whose timing the GPU decides.
unoptimized = unity + {'optimization': '0'}
# The library's own tests are always optimised, since reordering is what shows a missing ordering.
optimized = unity + (get_option('optimization') == '0' and get_option('b_sanitize') == 'none' ? {'optimization': '1'} : {})
conformance = files('data_queue/conformance_test.cpp')

# The library, on each way of sleeping.
foreach name, flags : {'lib': []} + (is_linux ? {'lib-portable': ['-DPENSTOCK_PORTABLE']} : {})
  program = executable(
    'test-' + name,
    conformance,
    'data_queue/host_test.cpp',
    'lib/blocked_calls.cpp',
    'lib/connector_test.cpp',
    'lib/connector_threads_test.cpp',
    'lib/async_test.cpp',
    'lib/contention_test.cpp',
    'lib/map_ordered_test.cpp',
    'lib/select_test.cpp',
    'lib/queue_list_test.cpp',
    'lib/queue_test.cpp',
    'lib/queue_threads_test.cpp',
    'lib/stopping_test.cpp',
    'lib/task_group_test.cpp',
    'lib/vocabulary_test.cpp',
    'lib/wait_post_test.cpp',
    'support/allocations.cpp',
    override_options: optimized,
    cpp_args: flags + ['-UNDEBUG', '-DPENSTOCK_TEST_RIG="data_queue/host_rig.hpp"'],
    dependencies: [penstock_dep, catch_main_dep],
  )
  test(name, program, suite: ['library'] + (flags.length() == 0 ? [] : ['portable']), timeout: 5 * minutes)
endforeach

subdir('headers')

# Against a reference.
test(
  'reference',
  executable('test-reference', 'lib/linearizability_test.cpp', 'lib/reference_test.cpp', override_options: unity, dependencies: [penstock_dep, catch_main_dep]),
  suite: 'library',
  timeout: 5 * minutes,
)

# Under faults, which these tests make with signals and seccomp.
if is_linux
  traffic = static_library('traffic', 'support/traffic.cpp', override_options: optimized, dependencies: penstock_dep)
  faults = executable(
    'test-faults',
    'lib/faults_test.cpp',
    'lib/blocked_calls.cpp',
    'support/allocations.cpp',
    override_options: unity,
    cpp_args: '-UNDEBUG',
    link_with: traffic,
    dependencies: [penstock_dep, catch_main_dep],
  )
  test('faults', faults, suite: 'library', timeout: 5 * minutes)
  if not meson.is_cross_build()
    test(
      'faults-without-membarrier',
      executable('without-membarrier', 'support/without_membarrier.cpp'),
      args: faults,
      suite: 'library',
      timeout: 5 * minutes,
    )
  endif
  # The sanitizers have to be told of each change of stack.
  if get_option('b_sanitize') == 'none'
    test('fibers', executable('test-fibers', 'lib/fiber_test.cpp', dependencies: [penstock_dep, catch_main_dep]), suite: 'library', timeout: 5 * minutes)
  endif
  soak = executable('soak-test', 'soak/soak.cpp', link_with: traffic, dependencies: penstock_dep)
  test('soak', soak, args: ['0.05', '1'], suite: 'library', timeout: 5 * minutes)
endif

cuda_rig = '-DPENSTOCK_TEST_RIG="cuda/cuda_rig.hpp"'
cuda_ops_tests = has_dlpack ? files('cuda/dlpack_test.cpp', 'cuda/queue_op_test.cpp') : []
dlpack_needs = has_dlpack ? [ops_dep, dlpack_dep] : []
simulated_kernel = files('cuda/simulated_kernel.cpp')
simulated_cuda_dep = declare_dependency(
  link_with: static_library('simulated-cuda', 'cuda/sim/runtime.cpp', include_directories: 'cuda/sim'),
  include_directories: 'cuda/sim',
  dependencies: penstock_dep,
)
simulated = executable(
  'test-cuda-simulated',
  conformance,
  'cuda/faults_test.cpp',
  cuda_ops_tests,
  has_dlpack ? ['cuda/simulated_ops_test.cpp', simulated_kernel, gpu_source] : [],
  'cuda/simulated.cpp',
  'cuda/streams_test.cpp',
  cpp_args: cuda_rig,
  override_options: unoptimized,
  dependencies: [simulated_cuda_dep, dlpack_needs, catch_main_dep],
)
test('cuda-simulated', simulated, suite: 'library', timeout: 5 * minutes)
test(
  'cuda-mutants',
  python,
  args: [
    files('cuda/remove_each_call.py'),
    simulated,
    files('../include/penstock/cuda_backend.hpp', '../include/penstock/detail/cuda_runtime.hpp'),
  ],
  suite: 'mutants',
  timeout: 5 * minutes,
)
test(
  'cuda-gpu',
  executable(
    'test-cuda-gpu',
    conformance,
    cuda_ops_tests,
    'cuda/real.cpp',
    'cuda/streams_test.cpp',
    cpp_args: cuda_rig,
    override_options: unoptimized,
    dependencies: [has_dlpack ? ops_cuda_dep : penstock_cuda_dep, dlpack_needs, catch_dep],
  ),
  timeout: 5 * minutes,
)

has_server = has_stores and find_program('valkey-server', required: get_option('stores')).found()
test(
  'ops',
  executable(
    'test-ops',
    'ops/bad_rows_test.cpp',
    has_server ? 'ops/cache_test.cpp' : [],
    has_stores ? 'ops/disk_damage_test.cpp' : [],
    has_images ? 'ops/image_test.cpp' : [],
    'ops/cores_test.cpp',
    'ops/engine_test.cpp',
    'ops/loader_test.cpp',
    'ops/pacer_test.cpp',
    'ops/pipeline_test.cpp',
    'ops/sampler_test.cpp',
    'ops/samplers_test.cpp',
    'ops/tensor_test.cpp',
    override_options: unoptimized,
    dependencies: [ops_dep, ops_needs, catch_main_dep],
  ),
  suite: 'ops',
  timeout: 5 * minutes,
)

test(
  'stubs',
  executable('test-stubs', 'ops/executor_test.cpp', 'ops/stub_test.cpp', override_options: unoptimized, dependencies: [ops_dep, catch_main_dep]),
  suite: 'ops',
  timeout: 5 * minutes,
)

# The loader's tests compare with Pillow.
feed_tests = {'idx': python}
pillow = import('python').find_installation(modules: ['PIL', 'numpy'], required: get_option('images'))
if has_images and pillow.found()
  feed_tests += {'images': pillow, 'runs': pillow, 'lists': pillow} + (has_server ? {'cache': pillow, 'samples': pillow} : {})
endif
foreach name, interpreter : feed_tests
  test(
    'feed-' + name,
    interpreter,
    args: [files('feed' / name + '_test.py'), '--verbose'],
    env: {'PENSTOCK_FEED': feed.found() ? feed.full_path() : '', 'PYTHONDONTWRITEBYTECODE': '1', 'PENSTOCK_SANITIZERS': get_option('b_sanitize')},
    depends: feed,
    suite: name in ['idx', 'images', 'lists'] ? ['ops'] : [],
    priority: name == 'cache' ? 1 : 0, # it is long, and mostly sleeps
    timeout: 5 * minutes,
  )
endforeach

recipe_names = ['batching', 'coroutines', 'ordered_map', 'queue', 'select', 'source', 'worker_pool']
programs = []
other_programs = []
foreach name, program : basics
  if name in recipe_names
    programs += program
  else
    other_programs += program
  endif
endforeach
programs += executable(
  'gpu',
  '../examples/basics/gpu.cpp',
  'cuda/simulated_add_up.cpp',
  override_options: ['optimization=0'],
  dependencies: simulated_cuda_dep,
)
test('docs', python, args: [files('docs_test.py'), programs], suite: 'docs', timeout: 5 * minutes)
test('examples', python, args: [files('docs_test.py'), other_programs], suite: 'docs', timeout: 5 * minutes)

test('layers', python, args: files('layers_test.py'), suite: 'docs')

test('gzip', python, args: [files('gzip_test.py'), parallel_gzip], suite: 'docs', timeout: 5 * minutes)

has_python_tests = false
has_model = false
subdir('python')
subdir('model')

# Tests that this machine cannot build are reported as skipped, unless an option turned them off.
for_images = 'the image libraries that meson.options lists'
foreach name, needs : {
  'cuda-gpu': [cuda_dep.found(), 'cuda', 'the CUDA toolkit'],
  'ops': [ops_dep.found() or not wants_ops, 'tests', 'zlib, xxHash and nlohmann_json, as the stubs and penstock-feed do'],
  'feed-idx': [feed.found() or not wants_ops, 'feed', 'the ops, CLI11 and indicators'],
  'feed-images': [has_images and pillow.found() or not wants_ops, 'images', 'Pillow, NumPy and ' + for_images + ', as feed-runs, feed-lists and the image tests in ops do'],
  'feed-cache': [has_server or not wants_ops, 'stores', 'LMDB, hiredis and valkey-server, as feed-samples and the cache tests in ops do'],
  'python': [has_python_tests or not wants_ops, 'python', 'pybind11, DLPack, pytest, Pillow, NumPy and ' + for_images + ', and no sanitizer'],
  'model': [has_model, 'model', 'GCC without a sanitizer, CLI11, and Relacy\'s headers (Debian\'s relacy-dev)'],
  'coroutines': ['coroutines' in basics, 'tests', 'Asio, for that example'],
}
  if not needs[0] and get_option(needs[1]).allowed()
    test(name, find_program('sh'), args: ['-c', 'echo "needs $0"; exit 77', needs[2]])
  endif
endforeach
