cmocka = dependency('cmocka')

subdir('harness')
# The other suites need the tools, MPI and a guest for the host's architecture.
if meson.is_cross_build() or not has_tools
  subdir('unit')
  subdir_done()
endif
subdir('rig')
subdir('cuda')
subdir('unit')
subdir('conformance')
subdir('faults')
subdir('fuzz')
subdir('verbs')
subdir('dpdk')
subdir('endurance')
subdir('facades')
subdir('bench')
subdir('apps')
subdir('packaging')
subdir('gpu')
