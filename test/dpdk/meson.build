if not dpdk.found()
  subdir_done()
endif

dpdk_cases = executable('dpdk',
  'hosting.c',
  'lanes.c',
  'outages.c',
  'port.c',
  'starting.c',
  'wire.c',
  dependencies: [harness, dpdk],
)
dpdk_environment = ['WEFT_ENGINE_DRIVERS=dpdk', 'CMOCKA_MESSAGE_OUTPUT=TAP']

test('dpdk', dpdk_cases, args: '--unthreaded', env: dpdk_environment, suite: 'dpdk',
  kwargs: harness_test_options)
test('dpdk-threads', dpdk_cases, args: '--threaded', env: dpdk_environment,
  suite: ['dpdk', 'threads'], kwargs: harness_test_options)
