conformance = executable('conformance',
  'allocation.c',
  'arguments.c',
  'atomics.c',
  'callbacks.c',
  'cancel.c',
  'closing.c',
  'collectives.c',
  'comm.c',
  'completion.c',
  'config.c',
  'cq.c',
  'direct_copy.c',
  'engine.c',
  'flow.c',
  'flush.c',
  'hardware.c',
  'keys.c',
  'lanes.c',
  'layering.c',
  'listeners.c',
  'matching.c',
  'notify.c',
  'one_sided_arguments.c',
  'one_sided_limits.c',
  'page_lists.c',
  'put_get.c',
  'rank_tables.c',
  'refusals.c',
  'regions.c',
  'revoking.c',
  'revoking_lanes.c',
  'segments.c',
  'sizes.c',
  'splitting.c',
  'steering.c',
  'streams.c',
  'structs.c',
  'threads.c',
  'windows.c',
  c_args: '-DPROJECT_VERSION="@0@"'.format(meson.project_version()),
  dependencies: harness,
)

conformance_drivers = harness_drivers + {
  'tcp-2-links': ['WEFT_ENGINE_DRIVERS=tcp', 'WEFT_TCP_LINKS=2'],
}
foreach driver, settings : conformance_drivers
  foreach poll : harness_poll_modes
    env = settings + ['WEFT_ENGINE_POLL=' + poll, 'CMOCKA_MESSAGE_OUTPUT=TAP']
    test(f'conformance-@driver@-@poll@', conformance, args: '--unthreaded', env: env,
      suite: 'conformance', kwargs: harness_test_options)
    test(f'threads-@driver@-@poll@', conformance, args: '--threaded', env: env,
      suite: ['conformance', 'threads'], kwargs: harness_test_options)
  endforeach
endforeach

# Each poll mode takes another shape of port, since every case pays for starting EAL.
foreach poll, settings : dpdk_runs
  env = settings + ['WEFT_ENGINE_POLL=' + poll, 'CMOCKA_MESSAGE_OUTPUT=TAP']
  sanitized = poll == 'adaptive' ? [] : ['unsanitized']
  test(f'conformance-dpdk-@poll@', conformance, args: '--unthreaded', env: env,
    suite: ['conformance'] + sanitized, kwargs: harness_test_options)
  test(f'threads-dpdk-@poll@', conformance, args: '--threaded', env: env,
    suite: ['conformance', 'threads'] + sanitized, kwargs: harness_test_options)
endforeach

if not has_verbs
  subdir_done()
endif

# The guest has time for two whole runs. Busy polling and the sanitizers get these cases, which
# take each path of the driver once.
verbs_sample = [
  'a_busy_lane_*',
  'a_cancelled_operation_frees_*',
  'a_close_at_the_target_*',
  'a_flush_waits_for_what_*',
  'a_key_from_a_peer_that_has_restarted_*',
  'a_stream_runs_*',
  'a_target_is_served_*',
  'closing_ends_a_transfer_*',
  'connections_come_and_go_*',
  'deregistering_stops_the_writers_*',
  'mixed_traffic_flows_both_ways_*',
  'puts_and_gets_of_any_length_between_ranks',
  'random_page_lists_between_ranks_*',
  'withdrawing_a_key_races_with_a_stream_from_*',
]

# Left to itself, the driver would choose by its own timing between registering and copying.
verbs_runs = [
  # rails, poll, register_above, cases, suites
  ['1', 'adaptive', '64K', [], ['guest', 'unsanitized']],
  ['2', 'manual', '1G', [], ['guest', 'unsanitized']],
  ['1', 'busy', 'auto', verbs_sample, ['guest', 'unsanitized']],
]
if get_option('b_sanitize').contains('address')
  verbs_runs = [['2', 'adaptive', '64K', verbs_sample, ['guest']]]
endif
foreach run : verbs_runs
  env = guest_test_options['env'] + {
    'CMOCKA_MESSAGE_OUTPUT': 'TAP',
    'WEFT_ENGINE_POLL': run[1],
    'WEFT_VERBS_REGISTER_ABOVE': run[2],
  }
  test('conformance-verbs-@0@-rail-@1@'.format(run[0], run[1]), over_verbs,
    args: [run[0], conformance, run[3]], env: env, suite: run[4], kwargs: harness_test_options)
endforeach
