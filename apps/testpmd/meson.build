testpmd_include = include_directories('.')

# The parts that can be tried without an engine, which the tests also link.
testpmd_plain_sources = files(
  'control.c',
  'histogram.c',
  'pattern.c',
  'ports.c',
  'workload.c',
)

testpmd = executable('weft-testpmd',
  testpmd_plain_sources,
  'connector.c',
  'eal.c',
  'flow.c',
  'follower.c',
  'forward.c',
  'host.c',
  'leader.c',
  'listener.c',
  'main.c',
  'one_sided.c',
  'options.c',
  'pair.c',
  'pingpong.c',
  'read.c',
  'report.c',
  'settings.c',
  'slots.c',
  'ticker.c',
  'txonly.c',
  'write.c',
  dependencies: [weft, tools_common],
  install: true,
  install_rpath: tools_rpath,
)
