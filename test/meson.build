cmocka = dependency('cmocka')

subdir('harness')
subdir('unit')
subdir('conformance')
subdir('faults')
subdir('bench')
subdir('apps')
