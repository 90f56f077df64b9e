faults = executable('faults',
  'authentication.c',
  'breakdown.c',
  'completion.c',
  'delivery.c',
  'errors.c',
  'failover.c',
  'fallback.c',
  'flood.c',
  'memory.c',
  'one_sided_completion.c',
  'one_sided_failover.c',
  'outages.c',
  'politeness.c',
  'strangers.c',
  dependencies: harness,
)

foreach driver, settings : harness_drivers
  foreach poll : harness_poll_modes
    env = settings + ['WEFT_ENGINE_POLL=' + poll, 'CMOCKA_MESSAGE_OUTPUT=TAP']
    test(f'faults-@driver@-@poll@', faults, env: env, suite: 'faults', kwargs: harness_test_options)
  endforeach
endforeach

foreach poll, settings : dpdk_runs
  test(f'faults-dpdk-@poll@', faults,
    env: settings + ['WEFT_ENGINE_POLL=' + poll, 'CMOCKA_MESSAGE_OUTPUT=TAP'],
    suite: ['faults'] + (poll == 'adaptive' ? [] : ['unsanitized']),
    kwargs: harness_test_options,
  )
endforeach
