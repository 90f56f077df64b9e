subdir('base')
subdir('engine')
