ops_option = get_option('ops') == 'enabled' or get_option('auto_features').enabled()
xxhash_dep = dependency('libxxhash', required: ops_option, include_type: 'system')
ops_needs = [penstock_dep, xxhash_dep.found() ? xxhash_dep : disabler()]
foreach name : ['nlohmann_json', 'zlib']
  ops_needs += dependency(name, required: ops_option, disabler: true, include_type: 'system')
endforeach
ops_include = include_directories('..')

ops_sources = files(
  'batch_op.cpp',
  'bottleneck.cpp',
  'cache/cache_finder.cpp',
  'cache/cache_lookup_op.cpp',
  'cache/cache_op.cpp',
  'cache/cache_place.cpp',
  'cache/memory_store.cpp',
  'cache/row_store.cpp',
  'cache/store.cpp',
  'collator.cpp',
  'cores.cpp',
  'data_set.cpp',
  'digest.cpp',
  'files.cpp',
  'generated_source.cpp',
  'gzip_file.cpp',
  'idx_file.cpp',
  'idx_source.cpp',
  'image/cached_images.cpp',
  'image/encoded_image.cpp',
  'image/formats.cpp',
  'image/image_archive.cpp',
  'image/image_folder.cpp',
  'image/image_transform.cpp',
  'image/label_files.cpp',
  'image/layout.cpp',
  'image/pixels.cpp',
  'image/tar_stream.cpp',
  'launcher.cpp',
  'loader.cpp',
  'map_op.cpp',
  'mappable_leaf_op.cpp',
  'normalize.cpp',
  'op.cpp',
  'resume.cpp',
  'row_stream.cpp',
  'sampler.cpp',
  'samplers.cpp',
  'shard.cpp',
  'split.cpp',
  'stub/executor.cpp',
  'stub/node.cpp',
  'stub/promise.cpp',
  'stub/result.cpp',
  'tensor.cpp',
  'text.cpp',
  'timeline.cpp',
)

images_option = get_option('images')
has_images = true
foreach name, version : {'libarchive': [], 'libexif': [], 'libjpeg': '>=3', 'libpng': '>=1.6.32', 'zimg': []}
  library = dependency(name, version: version, required: images_option, include_type: 'system')
  ops_needs += library
  has_images = has_images and library.found()
endforeach
if has_images
  ops_sources += files(
    'image/contact_sheet.cpp',
    'image/jpeg.cpp',
    'image/orientation.cpp',
    'image/png.cpp',
    'image/resizer.cpp',
    'image/tar_reader.cpp',
  )
else
  ops_sources += files('image/unavailable.cpp')
endif

stores_option = get_option('stores')
hiredis_dep = dependency('hiredis', version: '>=1', required: stores_option, include_type: 'system')
lmdb_dep = cpp.find_library('lmdb', required: stores_option) # not all have a .pc file
has_stores = hiredis_dep.found() and lmdb_dep.found()
if has_stores
  ops_needs += [hiredis_dep, lmdb_dep]
  ops_sources += files('cache/disk_store.cpp', 'cache/lmdb_index.cpp', 'cache/lmdb_map.cpp', 'cache/lock_file.cpp', 'cache/valkey.cpp', 'cache/valkey_store.cpp')
else
  ops_sources += files('cache/unavailable.cpp')
endif

# DLPack has no pkg-config file. It is looked for beside xxHash, and then in its wrap.
if top and xxhash_dep.found()
  dlpack_dep = xxhash_dep.partial_dependency(compile_args: true, includes: true)
  has_dlpack = xxhash_dep.type_name() != 'internal' and cpp.has_header_symbol('dlpack/dlpack.h', 'DLManagedTensorVersioned', dependencies: xxhash_dep)
  if not has_dlpack and get_option('python').enabled()
    dlpack_dep = subproject('dlpack').get_variable('dlpack_dep')
    has_dlpack = true
  endif
endif
if has_dlpack
  ops_needs += dlpack_dep
  ops_sources += files('dlpack.cpp')
endif

ops_lib = static_library('penstock-ops', ops_sources, include_directories: ops_include, dependencies: ops_needs, override_options: unity)
ops_dep = declare_dependency(link_with: ops_lib, include_directories: ops_include, dependencies: penstock_dep)
if ops_dep.found()
  meson.override_dependency('penstock-ops', ops_dep)
else
  has_dlpack = false
endif

if ops_dep.found() and cuda_dep.found()
  kernel = static_library('penstock-no-kernel', 'no_kernel.cpp', include_directories: ops_include, dependencies: cuda_dep, build_by_default: false)
  if has_nvcc
    # As a source of a target, it would make nvcc the linker of all that use it.
    object = custom_target(
      input: 'normalize_kernel.cu',
      output: 'normalize_kernel.o',
      depend_files: 'normalize_kernel.hpp',
      command: [meson.get_compiler('cuda').cmd_array(), '-std=c++20', '-arch=all-major', '-Xcompiler=-fPIC', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    )
    kernel = static_library('penstock-kernel', object, dependencies: cuda_dep)
  endif
  ops_cuda_dep = declare_dependency(link_with: kernel, dependencies: [ops_dep, penstock_cuda_dep])
  meson.override_dependency('penstock-ops-cuda', ops_cuda_dep)
endif
