tools_common = declare_dependency(
  link_with: static_library('tools-common',
    'flags.c',
    'members.c',
    'parse.c',
    'reader.c',
    'tables.c',
    'text.c',
    'tool.c',
    dependencies: jansson,
  ),
  include_directories: '.',
  dependencies: jansson,
)
