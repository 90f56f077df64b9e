subdir('hccl')
subdir('nccl')
subdir('realm')
