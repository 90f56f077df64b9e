base_test_args = ['-DSOURCE_ROOT="@0@"'.format(meson.project_source_root())]
if cc.has_header_symbol('ini.h', 'ini_allow_multiline', dependencies: base_dependencies)
  base_test_args += '-DHAVE_INIH_GLOBALS'
endif

base_test_support = static_library('base-test-support', 'support.c', dependencies: [base, cmocka])

foreach name : [
  'config_documents',
  'config_files',
  'config_precedence',
  'config_values',
  'intervals',
  'log_lines',
  'net_addresses',
  'net_hardware',
  'net_interfaces',
  'placement_plans',
  'placement_threads',
]
  program = executable(name, name + '.c',
    c_args: base_test_args,
    link_with: base_test_support,
    dependencies: [base, cmocka],
  )
  test(name, program, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, suite: 'unit')
endforeach
