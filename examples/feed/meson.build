feed_option = get_option('feed')
feed_needs = [ops_device_dep]
foreach name : ['CLI11', 'nlohmann_json', 'indicators']
  feed_needs += dependency(name, required: feed_option, allow_fallback: true, disabler: true, include_type: 'system')
endforeach

feed = executable(
  'penstock-feed',
  files('consumer.cpp', 'main.cpp', 'options.cpp', 'report.cpp'),
  cpp_args: '-DPENSTOCK_VERSION="@0@"'.format(meson.project_version()),
  dependencies: feed_needs,
  override_options: unity,
  install: true,
  install_rpath: '$ORIGIN/../lib/penstock',
)

# The libraries that ./dev installed would go with the checkout.
if feed.found()
  meson.add_install_script(
    find_program('sh'), '-c', '"$0" "$1" "$MESON_INSTALL_DESTDIR_PREFIX/lib/penstock" "$2"',
    files('../../tools/copy-libraries'), feed, meson.project_source_root(),
  )
endif
