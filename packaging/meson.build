# A relative path, so that an installed tree can be moved.
libdir_to_includedir = run_command(python, '-c', 'import os, sys; print(os.path.relpath(*sys.argv[1:]))',
  get_option('prefix') / get_option('includedir'), get_option('prefix') / get_option('libdir'),
  check: true,
).stdout().strip()

foreach name : ['weft-config.cmake', 'weft-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {'VERSION': meson.project_version(), 'LIBDIR_TO_INCLUDEDIR': libdir_to_includedir},
    format: 'cmake@',
    install_dir: get_option('libdir') / 'cmake/weft',
  )
endforeach

custom_target('weft.conf.5',
  input: ['man/config_page.py', 'man/weft.conf.5.in', '../config/weft.conf'],
  output: 'weft.conf.5',
  command: [python, '@INPUT@'],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man5',
)
if has_tools
  install_man('man/weft-info.1', 'man/weft-testpmd.1')
endif
install_subdir('../docs', install_dir: get_option('datadir') / 'doc/weft', strip_directory: true)
