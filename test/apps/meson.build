relay = executable('relay', 'relay.c', dependencies: weft)
deny_vm_read = executable('deny_vm_read', 'deny_vm_read.c')
stalled = executable('stalled', 'stalled.c', dependencies: weft)
hccl_by_dlsym = executable('hccl_by_dlsym', 'hccl_by_dlsym.cpp',
  include_directories: public_include,
  dependencies: cc.find_library('dl', required: false),
)

test('testpmd_parts',
  executable('test_testpmd_parts', 'test_testpmd_parts.c', testpmd_plain_sources,
    include_directories: testpmd_include,
    dependencies: [weft, tools_common, cmocka],
  ),
  env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
  protocol: 'tap',
  suite: 'apps',
)

test('info_parts',
  executable('test_info_parts', 'test_info_parts.c', info_advice_sources,
    include_directories: info_include,
    dependencies: [tools_common, cmocka],
  ),
  env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
  protocol: 'tap',
  suite: 'apps',
)

foreach standard : ['11', '14', '17', '20']
  test('headers_in_cpp' + standard,
    executable('headers_in_cpp' + standard, 'headers_in_cpp.cpp',
      cpp_args: ['-Wpedantic', '-Wshadow', '-Wold-style-cast'],
      override_options: ['cpp_std=c++' + standard],
      dependencies: weft,
    ),
    protocol: 'tap',
    suite: 'apps',
  )
endforeach

apps_environment = {
  'WEFT_TCP_INTERFACES': 'lo',
  'PYTHONDONTWRITEBYTECODE': '1',
  'TEST_BUILD_ROOT': meson.project_build_root(),
  'TEST_SANITIZE': get_option('b_sanitize'),
}

foreach name : [
  'count_tests',
  'examples',
  'includes',
  'info',
  'install',
  'telemetry',
  'testpmd_faults',
  'testpmd_prompt',
  'testpmd_runs',
  'testpmd_survey',
  'testpmd_usage',
]
  test(name, python,
    args: files('test_' + name + '.py'),
    env: apps_environment,
    depends: [testpmd, weft_info, nccl_plugin, deny_vm_read, relay, stalled, hccl_by_dlsym, examples],
    protocol: 'tap',
    suite: 'apps',
    timeout: 240,
  )
endforeach

open_mpi = dependency('ompi-c', required: get_option('pmix'), include_type: 'system')
if pmix.found() and open_mpi.found()
  test('launchers', python,
    args: files('test_launchers.py'),
    env: apps_environment,
    depends: [
      executable('job_rank', 'job_rank.c', dependencies: [weft, trial_model]),
      executable('beside_mpi', 'beside_mpi.c', dependencies: [weft, trial_model, open_mpi]),
    ],
    protocol: 'tap',
    suite: 'apps',
    is_parallel: false,
    timeout: 400,
  )
endif

if dpdk.found()
  test('testpmd_dpdk', python,
    args: files('test_testpmd_dpdk.py'),
    env: apps_environment,
    depends: [testpmd, weft_info],
    protocol: 'tap',
    suite: 'apps',
    is_parallel: false,
    timeout: 240,
  )
  test('testpmd_vfio', python,
    args: files('test_testpmd_vfio.py'),
    depends: testpmd,
    kwargs: guest_test_options + {'env': guest_test_options['env'] + apps_environment},
  )
endif

if has_verbs
  test('testpmd_verbs', python,
    args: files('test_testpmd_verbs.py'),
    depends: testpmd,
    kwargs: guest_test_options + {'env': guest_test_options['env'] + apps_environment},
  )
endif
