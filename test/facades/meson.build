subdir('gds')
subdir('hccl')
subdir('nccl')
subdir('realm')
