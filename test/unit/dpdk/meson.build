# The transport needs no DPDK, and of the engine only the calls that network.c takes in its place.
simulated_network = static_library('simulated-network', 'network.c', dpdk_transport_sources,
  dependencies: [base, cmocka],
)

foreach name : ['frames', 'reliability', 'sharing']
  test('dpdk-' + name,
    executable(name, name + '.c', link_with: simulated_network, dependencies: [base, cmocka]),
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    suite: 'unit',
    timeout: 120,
  )
endforeach
