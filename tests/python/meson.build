if not (has_python and has_images and feed.found())
  subdir_done()
endif
pytest = import('python').find_installation(modules: ['pytest', 'PIL', 'numpy'], required: python_option, disabler: true)
has_python_tests = not is_disabler(pytest)
python_test = {'depends': [python_package, feed], 'timeout': 5 * minutes}
python_test_env = {'PYTHONPATH': python_path, 'PENSTOCK_FEED': feed.full_path(), 'PYTHONDONTWRITEBYTECODE': '1'}

# frameworks_test.py needs PyTorch and JAX, and is run by ./dev test-frameworks.
test(
  'python',
  pytest,
  args: ['-m', 'pytest', '-q', '-rs', '-p', 'no:cacheprovider', files('dataset_test.py', 'epochs_test.py', 'files_test.py', 'labels_test.py', 'loader_test.py', 'process_test.py', 'stubs_test.py')],
  env: python_test_env,
  kwargs: python_test,
)

simulated_module = host_python.extension_module(
  '_core',
  gpu_source,
  simulated_kernel,
  override_options: unoptimized,
  dependencies: python_needs + [simulated_cuda_dep],
  kwargs: module_kind,
)
test(
  'python-gpu-simulated',
  pytest,
  args: [files('gpu_test.py'), simulated_module],
  env: python_test_env,
  kwargs: python_test,
)
