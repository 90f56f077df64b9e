verbs_fabric = static_library('verbs_fabric', 'fabric.c', dependencies: harness)
verbs_environment = [
  '--env', 'WEFT_ENGINE_DRIVERS=verbs',
  '--env', 'WEFT_VERBS_RECEIVE_BUFFERS=64', # the guest is slow to pin memory
  '--env', 'TEST_SLOW_MACHINE=full',
  '--env', 'CMOCKA_MESSAGE_OUTPUT=TAP',
]

verbs_cases = executable('verbs',
  'absence.c',
  'addressing.c',
  'credits.c',
  'failures.c',
  'forking.c',
  'loss.c',
  'memlock.c',
  'native.c',
  'outages.c',
  'rails.c',
  'registration.c',
  'steering.c',
  link_with: verbs_fabric,
  dependencies: harness,
)
test('verbs', guest_test,
  args: ['--cpus', '2', '--rails', '2', '--timeout', '800', verbs_environment, '--', verbs_cases],
  kwargs: guest_test_options,
)

test('verbs-numa', guest_test,
  args: [
    '--numa', '--rails', '0', verbs_environment,
    '--', executable('verbs_numa', 'numa.c', link_with: verbs_fabric, dependencies: harness),
  ],
  kwargs: guest_test_options,
)

has_gpu_fabric = has_verbs and has_cuda_driver
if has_gpu_fabric
  subdir('gpu')
endif
