ops_option = get_option('ops') == 'enabled' or get_option('auto_features').enabled()
xxhash_dep = dependency('libxxhash', required: ops_option, allow_fallback: true, include_type: 'system')
ops_needs = [penstock_dep, xxhash_dep.found() ? xxhash_dep : disabler()]
foreach name : ['nlohmann_json', 'zlib']
  ops_needs += dependency(name, required: ops_option, allow_fallback: true, disabler: true, include_type: 'system')
endforeach
ops_include = include_directories('..')

# What the Engine needs. The simulated machine compiles these too.
engine_sources = files(
  'core/arena.cpp',
  'core/cores.cpp',
  'core/data_type.cpp',
  'core/digest.cpp',
  'core/launcher.cpp',
  'core/origin.cpp',
  'core/parallel.cpp',
  'core/schema.cpp',
  'core/tensor.cpp',
  'core/text.cpp',
  'image/normalize.cpp',
  'io/files.cpp',
  'pipeline/batch_layout.cpp',
  'pipeline/batch_op.cpp',
  'pipeline/collator.cpp',
  'pipeline/engine.cpp',
  'pipeline/map_op.cpp',
  'pipeline/mappable_leaf_op.cpp',
  'pipeline/pacer.cpp',
  'pipeline/planner.cpp',
  'pipeline/row_stream.cpp',
  'pipeline/run_options.cpp',
  'sampling/sampler.cpp',
  'sampling/samplers.cpp',
  'sampling/shard.cpp',
  'trace/bottleneck.cpp',
  'trace/timeline.cpp',
)
ops_sources = engine_sources + files(
  'cache/cache_finder.cpp',
  'cache/cache_lookup_op.cpp',
  'cache/cache_op.cpp',
  'cache/cache_place.cpp',
  'cache/entry_writer.cpp',
  'cache/row_store.cpp',
  'cache/stores/memory_store.cpp',
  'cache/stores/store.cpp',
  'image/codec.cpp',
  'image/crop.cpp',
  'image/encoded_image.cpp',
  'image/formats.cpp',
  'image/image_transform.cpp',
  'image/pixels.cpp',
  'interop/device.cpp',
  'io/archive_reader.cpp',
  'io/file_names.cpp',
  'io/gzip_file.cpp',
  'io/spill_file.cpp',
  'loader/cached_images.cpp',
  'loader/data_set.cpp',
  'loader/loader.cpp',
  'loader/named_files.cpp',
  'loader/resume.cpp',
  'sources/classes.cpp',
  'sources/csv_list.cpp',
  'sources/file_list.cpp',
  'sources/generated_source.cpp',
  'sources/idx_file.cpp',
  'sources/idx_source.cpp',
  'sources/image_archive.cpp',
  'sources/image_folder.cpp',
  'sources/label_files.cpp',
  'sources/layout.cpp',
  'sources/shard_folder.cpp',
  'sources/split.cpp',
  'sources/tar_stream.cpp',
  'sources/web_dataset.cpp',
  'stub/executor.cpp',
  'stub/node.cpp',
  'stub/promise.cpp',
  'stub/result.cpp',
)

images_option = get_option('images')
has_images = true
image_libraries = {
  'lept': '>=1.82',
  'libarchive': [],
  'libexif': [],
  'libjpeg': '>=3',
  'libpng': '>=1.6.32',
  'libtiff-4': '>=4.5',
  'libwebp': [],
  'libwebpdemux': [],
  'libzip': [],
  'zimg': [],
}
image_needs = [cpp.find_library('gif', required: images_option)] # it has no .pc file
foreach name, version : image_libraries
  image_needs += dependency(name, version: version, required: images_option, include_type: 'system')
endforeach
foreach library : image_needs
  has_images = has_images and library.found()
endforeach
# Nor has Boost, which is looked for beside the others.
has_images = has_images and cpp.has_header('boost/spirit/home/x3.hpp', dependencies: image_needs, required: images_option)
if has_images
  ops_needs += image_needs
  ops_sources += files(
    'image/bitmap.cpp',
    'image/contact_sheet.cpp',
    'image/gif.cpp',
    'image/jpeg.cpp',
    'image/orientation.cpp',
    'image/png.cpp',
    'image/resizer.cpp',
    'image/tiff.cpp',
    'image/webp.cpp',
    'io/csv.cpp',
    'io/tar_reader.cpp',
    'io/zip_reader.cpp',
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
  ops_sources += files('cache/stores/disk_store.cpp', 'cache/stores/lmdb_index.cpp', 'cache/stores/lmdb_map.cpp', 'cache/stores/lock_file.cpp', 'cache/stores/valkey.cpp', 'cache/stores/valkey_store.cpp')
else
  ops_sources += files('cache/stores/unavailable.cpp')
endif

# DLPack has no pkg-config file. It is looked for beside xxHash, and then in its wrap.
if top and xxhash_dep.found()
  dlpack_dep = xxhash_dep.partial_dependency(compile_args: true, includes: true)
  has_dlpack = xxhash_dep.type_name() != 'internal' and cpp.has_header_symbol('dlpack/dlpack.h', 'DLPackExchangeAPI', dependencies: xxhash_dep)
  if not has_dlpack and get_option('python').enabled()
    dlpack_dep = subproject('dlpack').get_variable('dlpack_dep')
    has_dlpack = true
  endif
endif
if has_dlpack
  ops_needs += dlpack_dep
  ops_sources += files('interop/dlpack.cpp')
endif

ops_lib = static_library('penstock-ops', ops_sources, include_directories: ops_include, dependencies: ops_needs, override_options: unity + {'unity_size': '32'})
ops_dep = declare_dependency(link_with: ops_lib, include_directories: ops_include, dependencies: penstock_dep)
if ops_dep.found()
  meson.override_dependency('penstock-ops', ops_dep)
else
  has_dlpack = false
endif

# What gpu_device() and own_gpu() come from, with or without CUDA.
gpu_source = files('interop/gpu.cpp')
if ops_dep.found() and not cuda_dep.found()
  no_gpu = static_library('penstock-no-gpu', 'interop/no_gpu.cpp', dependencies: ops_dep)
  ops_device_dep = declare_dependency(link_with: no_gpu, dependencies: ops_dep)
elif ops_dep.found()
  kernel = static_library('penstock-no-kernel', 'interop/no_kernel.cpp', include_directories: ops_include, dependencies: cuda_dep, build_by_default: false)
  if has_nvcc
    # As a source of a target, it would make nvcc the linker of all that use it.
    object = custom_target(
      input: 'interop/normalize_kernel.cu',
      output: 'normalize_kernel.o',
      depend_files: 'interop/normalize_kernel.hpp',
      command: [meson.get_compiler('cuda').cmd_array(), '-std=c++20', '-arch=all-major', '-Xcompiler=-fPIC', '-c', '@INPUT@', '-o', '@OUTPUT@'],
    )
    kernel = static_library('penstock-kernel', object, dependencies: cuda_dep)
  endif
  gpu_lib = static_library('penstock-gpu', gpu_source, link_with: kernel, dependencies: [ops_dep, penstock_cuda_dep])
  ops_cuda_dep = declare_dependency(link_with: [gpu_lib, kernel], dependencies: [ops_dep, penstock_cuda_dep])
  ops_device_dep = ops_cuda_dep
  meson.override_dependency('penstock-ops-cuda', ops_cuda_dep)
endif
