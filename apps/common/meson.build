tools_common = declare_dependency(
  link_with: static_library('tools-common', 'parse.c', 'text.c', 'tool.c', dependencies: jansson),
  include_directories: '.',
  dependencies: jansson,
)
