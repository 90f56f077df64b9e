nccl_plugins = [nccl_plugin, neuron_plugin]
nccl_plugin_paths = [
  '-DNCCL_PLUGIN="@0@"'.format(nccl_plugin.full_path()),
  '-DNEURON_PLUGIN="@0@"'.format(neuron_plugin.full_path()),
]

# It loads the plugins as NCCL does, and so links with neither.
nccl_host_library = static_library('nccl_host',
  'host/calls.c',
  'host/comms.c',
  'host/landing.c',
  'host/logger.c',
  'host/mirror.c',
  'host/net_case.c',
  'host/observer.c',
  'host/posting.c',
  'host/properties.c',
  'host/table.c',
  'host/wire.c',
  c_args: nccl_plugin_paths,
  dependencies: [harness, cc.find_library('dl', required: false)],
)

nccl_host = executable('nccl',
  'aborting.c',
  'all_reduce.c',
  'connecting.c',
  'devices.c',
  'exports.c',
  'failures.c',
  'fusing.c',
  'groups.c',
  'lifetime.c',
  'neuron.c',
  'pci.c',
  'placement.c',
  'settings.c',
  'sharing.c',
  'strangers.c',
  'transfers.c',
  'verbs.c',
  c_args: nccl_plugin_paths,
  link_with: [nccl_host_library, verbs_fabric],
  dependencies: [harness, cc.find_library('dl', required: false)],
)

foreach driver, settings : harness_drivers
  env = settings + ['CMOCKA_MESSAGE_OUTPUT=TAP']
  test(f'nccl-@driver@', nccl_host, args: '--unthreaded', env: env, depends: nccl_plugins,
    suite: 'facades', kwargs: harness_test_options)
  test(f'nccl-threads-@driver@', nccl_host, args: '--threaded', env: env, depends: nccl_plugins,
    suite: ['facades', 'threads'], kwargs: harness_test_options)
endforeach

# The other cases expect no thread or descriptor to be left, and EAL's are. Each rank loads the
# plugin by its path, which nobody may be able to read.
if dpdk.found()
  test('nccl-dpdk', nccl_host,
    args: ['a_ring_all_reduce_*.v12', 'messages_*.v12', 'placement_*.v12', 'shuffled_tags_*.v12'],
    env: ['WEFT_ENGINE_DRIVERS=dpdk', 'TEST_KEEPS_USER=1', 'CMOCKA_MESSAGE_OUTPUT=TAP'],
    depends: nccl_plugins, suite: 'facades', kwargs: harness_test_options)
endif

if not has_verbs
  subdir_done()
endif

test('nccl-verbs', guest_test,
  args: [
    '--cpus', '2', '--rails', '2', '--timeout', '800', verbs_environment,
    '--env', 'TEST_SLOW_MACHINE=trimmed',
    '--', nccl_host,
    'a_close_takes_back_*.v12',
    'a_finished_send_*.v12',
    'a_full_connection_*.v12',
    'a_killed_*.v12',
    'a_long_message_*.v12',
    'a_ring_all_reduce_*',
    'abort_*.v[14]*',
    'finalize_*.v12',
    'forking_*.v12',
    'messages_*.v12',
    'mhandles_*.v12',
    'one_sided_*.neuron6',
    'placement_*.v12',
    'several_communicators_*.v12',
    'shuffled_tags_*.v12',
    'unloading_*.v[14]*',
    'verbs_*',
  ],
  depends: nccl_plugins,
  kwargs: guest_test_options,
)

test('nccl-pci', guest_test,
  args: ['--numa', '--rails', '0', verbs_environment, '--', nccl_host, 'pci_*'],
  depends: nccl_plugins,
  kwargs: guest_test_options,
)

if has_gpu_fabric
  test('nccl-gpu-direct', guest_test,
    args: [
      '--cpus', '2', '--rails', '2', '--timeout', '800', verbs_environment,
      '--', executable('nccl_gpu_direct', 'gpu_direct.c',
        link_with: nccl_host_library, dependencies: gpu_fabric),
    ],
    depends: nccl_plugins,
    kwargs: guest_test_options,
  )
endif
