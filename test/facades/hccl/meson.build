hccl_cases = executable('hccl',
  'comms.c',
  'handles.c',
  'layouts.c',
  'memory.c',
  'messages.c',
  'raw.c',
  'resources.c',
  'support.c',
  dependencies: [harness, hccd],
)

foreach driver, settings : harness_drivers
  env = settings + ['CMOCKA_MESSAGE_OUTPUT=TAP']
  test(f'hccl-@driver@', hccl_cases, args: '--unthreaded', env: env, suite: 'facades',
    kwargs: harness_test_options)
  test(f'hccl-threads-@driver@', hccl_cases, args: '--threaded', env: env,
    suite: ['facades', 'threads'], kwargs: harness_test_options)
endforeach

# For the drivers on which every case is slow to start.
hccl_sample = [
  'a_dead_peer_*',
  'a_put_and_a_record_*',
  'a_scatter_fills_*',
  'a_transfer_outlives_*',
  'accept_reports_*',
  'closing_straight_*',
  'messages_of_any_length_*',
  'registered_memory_*',
]

if dpdk.found()
  test('hccl-dpdk', hccl_cases, args: hccl_sample,
    env: ['WEFT_ENGINE_DRIVERS=dpdk', 'CMOCKA_MESSAGE_OUTPUT=TAP'],
    suite: 'facades', kwargs: harness_test_options)
endif

if has_verbs
  test('hccl-verbs', over_verbs, args: ['1', hccl_cases, hccl_sample],
    env: guest_test_options['env'] + {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    suite: 'guest', kwargs: harness_test_options)
endif
