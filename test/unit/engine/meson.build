engine_test_support = static_library('engine-test-support', 'support.c',
  dependencies: [weft_internals, cmocka],
)

foreach name, suites : {
  'addresses': [],
  'buffers': [],
  'continuations': [],
  'copies': [],
  'handshakes': [],
  'hostile_initiator': [],
  'hostile_target': [],
  'jobs': [],
  'keys': [],
  'leases': ['threads'],
  'malformed_frames': [],
  'malformed_memory': [],
  'matcher': [],
  'shared_views': [],
  'tcp_writes': [],
  'turns': [],
  'units': [],
}
  program = executable(name, name + '.c',
    link_with: [engine_test_support, base_test_support],
    dependencies: [weft_internals, cmocka],
  )
  test(name, program,
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    suite: ['unit'] + suites,
    timeout: 120,
  )
endforeach
