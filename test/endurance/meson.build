endurance = executable('endurance',
  'bout.c',
  'campaign.c',
  'casualties.c',
  'churn.c',
  'confinement.c',
  'famine.c',
  'footprint.c',
  'fuse.c',
  'giants.c',
  'interpose.c',
  'remapping.c',
  'shortages.c',
  'soak.c',
  link_with: harness_library,
  dependencies: [weft, cmocka, threads, trial_model, dependency('hwloc')],
)

# What the quick form runs on each driver. The soak has an engine for every one.
deaths = ['killed_*', 'stopped_*']
on_every_driver = ['connecting_*', 'senders_*', '*_descriptors', 'a_buffer_*']
endurance_runs = {
  # settings, cases
  'shm': [harness_drivers['shm'], ['--unthreaded']],
  'tcp': [harness_drivers['tcp'], [deaths, on_every_driver, 'shortages_*']],
  'tcp-2-links': [conformance_drivers['tcp-2-links'], [on_every_driver, 'shortages_*', 'hosts_*']],
}
threaded_endurance_runs = {
  'shm': [harness_drivers['shm'], [deaths, 'paused_*']],
  'tcp-2-links': [conformance_drivers['tcp-2-links'], [deaths, 'paused_*']],
  'soak': [dpdk_runs.get('adaptive', harness_drivers['shm']), ['soak']],
}
if dpdk.found()
  endurance_runs += {'dpdk': [dpdk_runs['adaptive'], [deaths, on_every_driver]]}
endif

foreach name, run : endurance_runs
  test(f'endurance-@name@', endurance, args: run[1], env: run[0] + ['CMOCKA_MESSAGE_OUTPUT=TAP'],
    suite: 'endurance', kwargs: harness_test_options)
endforeach
foreach name, run : threaded_endurance_runs
  test(f'endurance-threads-@name@', endurance, args: run[1],
    env: run[0] + ['CMOCKA_MESSAGE_OUTPUT=TAP'], suite: ['endurance', 'threads'],
    kwargs: harness_test_options)
endforeach

if has_verbs
  test('endurance-verbs', over_verbs,
    args: ['2', endurance, deaths, '*_one_cpu'],
    env: guest_test_options['env'] + {'CMOCKA_MESSAGE_OUTPUT': 'TAP', 'TEST_IN_GUEST': 'yes'},
    suite: ['endurance', 'guest', 'unsanitized'],
    kwargs: harness_test_options,
  )
endif
