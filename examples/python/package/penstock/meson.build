# pip installs the package. The build folder has a copy, which the tests import.
is_for_pip = get_option('wheel')
python_module = host_python.extension_module(
  '_core',
  dependencies: python_needs + [ops_device_dep],
  install: is_for_pip,
  subdir: 'penstock',
  kwargs: module_kind,
)
python_package = [python_module]
foreach file : ['__init__.py', '_arguments.py', '_core.pyi', '_data.py', '_errors.py', '_files.py', '_frameworks.py', '_loader.py', '_loop.py', '_options.py', '_schedule.py', '_shard.py', '_spec.py', '_torch.py', 'py.typed']
  python_package += import('fs').copyfile(file)
  if is_for_pip
    host_python.install_sources(file, subdir: 'penstock')
  endif
endforeach
alias_target('python-package', python_package)
python_path = meson.current_build_dir() / '..'
