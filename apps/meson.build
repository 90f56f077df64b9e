# Relative where it can be, so that an installed tree still works after it has been moved.
tools_rpath = get_option('prefix') / get_option('libdir')
if get_option('bindir') == 'bin' and not get_option('libdir').startswith('/')
  tools_rpath = '$ORIGIN/..' / get_option('libdir')
endif

subdir('common')
subdir('info')
subdir('testpmd')
subdir('examples')
