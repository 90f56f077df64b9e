info_include = include_directories('.')
# Advice follows from the report alone, so the tests can give it hosts that they do not have.
info_advice_sources = files('advice.c')

weft_info = executable('weft-info',
  info_advice_sources,
  'engine.c',
  'host.c',
  'live.c',
  'main.c',
  'nccl.c',
  'options.c',
  'print.c',
  'prometheus.c',
  'settings.c',
  'topology.c',
  dependencies: [
    weft,
    tools_common,
    dependency('hwloc', version: '>= 2.5'),
    cc.find_library('dl', required: false),
  ],
  install: true,
  install_rpath: tools_rpath,
)
