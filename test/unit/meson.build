subdir('base')
subdir('dpdk')
subdir('engine')
if has_verbs
  subdir('verbs')
endif
