subdir('base')
subdir('comm')
subdir('dpdk')
subdir('engine')
if has_verbs
  subdir('verbs')
endif
