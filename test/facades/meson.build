subdir('nccl')
