subdir('testpmd')
subdir('examples')
