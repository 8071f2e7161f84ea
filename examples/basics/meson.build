basics = {}
programs = {'source': ops_dep, 'stub': ops_dep} + (has_images ? {'loader': ops_dep} : {})
foreach name : ['connector', 'data_queue', 'queue', 'queue_list', 'task_group', 'wait_post']
  programs += {name: penstock_dep}
endforeach
foreach name, needs : programs
  if needs.found()
    basics += {name: executable(name, name + '.cpp', dependencies: needs)}
  endif
endforeach

if has_nvcc
  add_up = static_library('add-up', 'add_up.cu', kwargs: nvcc_options)
  executable('gpu', 'gpu.cpp', link_with: add_up, link_language: 'cpp', dependencies: penstock_cuda_dep)
endif
