subdir('nccl')
subdir('realm')
