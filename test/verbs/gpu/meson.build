gpu_nic = shared_library('gpu_nic', 'nic.c',
  dependencies: [
    cuda_stand_in,
    cc.find_library('ibverbs'),
    cc.find_library('dl', required: false),
    threads,
  ],
)
gpu_fabric = declare_dependency(
  link_with: [
    static_library('gpu_memory', 'memory.c', dependencies: [harness, cuda_stand_in]),
    verbs_fabric,
    gpu_nic,
  ],
  dependencies: [harness, cuda_stand_in],
)

verbs_gpu_cases = executable('verbs_gpu',
  'faults.c',
  'flushes.c',
  'paths.c',
  'streams.c',
  'transfers.c',
  dependencies: gpu_fabric,
)
test('verbs-gpu', guest_test,
  args: [
    '--cpus', '2', '--rails', '2', '--timeout', '800', verbs_environment, '--', verbs_gpu_cases,
  ],
  kwargs: guest_test_options,
)
