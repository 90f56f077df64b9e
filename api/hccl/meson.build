# Never unloaded: callers dlclose() it while its engine still runs.
libhccd = shared_library('hccd',
  'comm.c',
  'context.c',
  'groups.c',
  'handles.c',
  'memory.c',
  'messages.c',
  'raw.c',
  'requests.c',
  'runtime.c',
  'stream.c',
  'tiling.c',
  'window.c',
  include_directories: root_include,
  dependencies: [weft, threads],
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'hccd.map', '-Wl,-z,nodelete'],
  link_depends: 'hccd.map',
  install: true,
  install_rpath: '$ORIGIN',
)
hccd = declare_dependency(link_with: libhccd, include_directories: public_include)
meson.override_dependency('weft-hccl', hccd)

install_subdir('../include/hccl', install_dir: get_option('includedir'))
import('pkgconfig').generate(
  name: 'weft-hccl',
  description: 'HCCL\'s point-to-point interface, over weft',
  libraries: ['-L${libdir}', '-lhccd'],
)
