basics = {}
programs = {'source': ops_dep, 'stub': ops_dep} + (has_images ? {'loader': ops_dep} : {})
foreach name : ['batching', 'camera', 'connector', 'data_queue', 'ordered_map', 'queue', 'queue_list', 'select', 'task_group', 'wait_post', 'worker_pool']
  programs += {name: penstock_dep}
endforeach
if host_machine.system() == 'linux'
  programs += {'epoll': penstock_dep, 'coroutines': dependency('asio', required: false, include_type: 'system')}
endif
foreach name, needs : programs
  if needs.found()
    # They do next to no work, and compile much more quickly without optimisation.
    basics += {name: executable(name, name + '.cpp', override_options: ['optimization=0'], dependencies: [penstock_dep, needs])}
  endif
endforeach

parallel_gzip = disabler()
if wants_ops
  parallel_gzip = executable('parallel_gzip', 'parallel_gzip.cpp', dependencies: [penstock_dep, dependency('zlib', required: false, disabler: true, include_type: 'system')])
endif

if has_nvcc
  add_up = static_library('add-up', 'add_up.cu', kwargs: nvcc_options)
  executable('gpu', 'gpu.cpp', link_with: add_up, link_language: 'cpp', dependencies: penstock_cuda_dep)
endif
