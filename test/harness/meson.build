trial_model = declare_dependency(
  link_with: static_library('trial', 'trial.c', 'trial_calls.c',
    include_directories: [root_include, public_include],
  ),
  include_directories: root_include,
  dependencies: cc.find_library('m'),
)

harness_library = static_library('harness',
  'accesses.c',
  'buffer.c',
  'check.c',
  'fixture.c',
  'handles.c',
  'job.c',
  'memif.c',
  'outages.c',
  'pace.c',
  'pool.c',
  'process.c',
  'route.c',
  'runner.c',
  'sandbox.c',
  'sockets.c',
  'supervisor.c',
  'traffic.c',
  'transfer.c',
  c_args: '-DMEMIF_SWITCH="@0@"'.format(meson.project_build_root() / 'test/rig/memif_switch'),
  include_directories: root_include,
  dependencies: [weft, cmocka, threads],
)
harness = declare_dependency(
  link_whole: harness_library,
  include_directories: root_include,
  dependencies: [weft, cmocka, threads, trial_model],
)

# The black-box suites run once for each of these and each poll mode. A new driver adds a line.
harness_drivers = {
  'shm': ['WEFT_ENGINE_DRIVERS=shm', 'WEFT_TCP_LINKS=1'],
  'tcp': ['WEFT_ENGINE_DRIVERS=tcp', 'WEFT_TCP_LINKS=1'],
}
harness_poll_modes = ['adaptive', 'busy', 'manual']

dpdk_runs = not dpdk.found() ? {} : {
  'adaptive': ['WEFT_ENGINE_DRIVERS=dpdk'],
  'busy': ['WEFT_ENGINE_DRIVERS=dpdk', 'WEFT_DPDK_MTU=9000', 'WEFT_DPDK_INJECT_LOSS=1%'],
  'manual': ['WEFT_ENGINE_DRIVERS=dpdk', 'WEFT_DPDK_MTU=16000', 'WEFT_DPDK_BUFFERS=1024'],
}

# Each case has a watchdog of its own, so the timeout here is only a last resort.
harness_test_options = {'protocol': 'tap', 'is_parallel': false, 'timeout': 900}
