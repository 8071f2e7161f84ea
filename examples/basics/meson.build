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
  executable('gpu', 'gpu.cu', link_language: 'cpp', dependencies: penstock_cuda_dep, kwargs: nvcc_options)
endif
