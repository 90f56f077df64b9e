base_sources = files(
  'fd.c',
  'log.c',
)
base_dependencies = [threads]

base_library = static_library('weft-base', base_sources,
  include_directories: root_include,
  dependencies: base_dependencies,
  gnu_symbol_visibility: 'hidden',
)
base = declare_dependency(
  link_with: base_library,
  include_directories: root_include,
  dependencies: base_dependencies,
)
