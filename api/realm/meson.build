# Never unloaded: Realm calls dlclose() on it, and may hold copies of its handle beyond that.
realm_plugin = shared_library('realm_ucp_bootstrap_weft', 'bootstrap.c',
  name_prefix: '',
  include_directories: root_include,
  dependencies: weft,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,-z,nodelete',
  install: true,
  install_rpath: '$ORIGIN',
)
