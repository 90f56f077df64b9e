# Never unloaded: the engine's threads call back into it.
libweft_gds = shared_library('weft-gds',
  'completion.c',
  'errors.c',
  'job.c',
  'lifetime.c',
  'mpi.c',
  'progress.c',
  'queuing.c',
  'regions.c',
  'requests.c',
  'streams.c',
  c_args: '-DGDS_COMMS_NO_MPI',
  include_directories: root_include,
  dependencies: [weft, threads, cc.find_library('dl', required: false)],
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'gds.map', '-Wl,-z,nodelete'],
  link_depends: 'gds.map',
  version: meson.project_version(),
  soversion: '0',
  install: true,
  install_rpath: '$ORIGIN',
)
weft_gds = declare_dependency(link_with: libweft_gds, include_directories: public_include)
meson.override_dependency('weft-gds', weft_gds)

install_headers('../../include/gds_comms.h')
import('pkgconfig').generate(
  name: 'weft-gds',
  description: 'gds_comms: sends and receives on CUDA streams, over weft',
  libraries: ['-L${libdir}', '-lweft-gds'],
)
