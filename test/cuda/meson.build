if not has_cuda_driver
  cuda_stand_in = dependency('', required: false)
  subdir_done()
endif

subdir('stand_in')

test('cuda-stand-in',
  executable('stand_in_rules', 'stand_in_rules.c', dependencies: [harness, cuda_stand_in]),
  env: ['CMOCKA_MESSAGE_OUTPUT=TAP'], suite: 'cuda', kwargs: harness_test_options)

# These also run on a real GPU, from test/gpu/. Those in rigged/ need the stand-in's controls.
cuda_case_sources = files(
  'cases/callbacks.c',
  'cases/messages.c',
  'cases/one_sided.c',
  'cases/races.c',
  'cases/refusals.c',
  'cases/stream_copies.c',
  'cases/stream_failures.c',
  'cases/stream_handles.c',
  'cases/stream_kernels.c',
  'cases/stream_order.c',
  'support/buffers.c',
  'support/scene.c',
)
on_stand_in = executable('on_stand_in', cuda_case_sources,
  'host_kernels.c',
  'rigged/absence.c',
  'rigged/copy_errors.c',
  'rigged/late_copies.c',
  'rigged/stalls.c',
  'rigged/stream_driver.c',
  dependencies: [harness, cuda_stand_in],
)

# These take each path of staging and of a stream once.
cuda_sample = [
  'a_callback_posts_gpu_buffers',
  'a_dead_peer_releases_a_stream.device',
  'a_failed_copy_fails_both_ends_*',
  'a_failure_stops_a_stream_*.device',
  'a_send_reads_nothing_*.device',
  'a_stream_echoes_*',
  'cancelling_*',
  'deregistering_*',
  'messages_of_mixed_memories_*',
  'puts_and_gets_of_any_length_*',
  'the_host_starts_and_awaits_*.device',
]
cuda_threads_sample = cuda_sample + [
  '*_races_with_*',
  'a_cuda_stream_runs_while_*.device',
  'a_staged_message_resumes_*',
  'closing_*',
  'destroying_*',
  'each_thread_*',
  'several_streams_*',
  'threads_*',
]

cuda_runs = [
  # name, settings, poll, cases, suites
  ['shm', harness_drivers['shm'], 'adaptive', [], []],
  ['tcp', harness_drivers['tcp'], 'adaptive', [], []],
  ['tcp-2-links', ['WEFT_ENGINE_DRIVERS=tcp', 'WEFT_TCP_LINKS=2'], 'adaptive', cuda_threads_sample,
    ['threads']],
  ['shm', harness_drivers['shm'], 'manual', cuda_threads_sample, ['threads']],
  ['tcp', harness_drivers['tcp'], 'busy', cuda_sample, []],
]
if dpdk.found()
  cuda_runs += [['dpdk', dpdk_runs['adaptive'], 'adaptive',
    ['a_stream_echoes_*', 'messages_of_mixed_memories_*', 'puts_and_gets_of_any_length_*'], []]]
endif
foreach run : cuda_runs
  test('cuda-@0@-@1@'.format(run[0], run[2]), on_stand_in, args: run[3],
    env: run[1] + ['WEFT_ENGINE_POLL=' + run[2], 'CMOCKA_MESSAGE_OUTPUT=TAP'],
    suite: ['cuda'] + run[4], kwargs: harness_test_options)
endforeach
