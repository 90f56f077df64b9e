cmocka = dependency('cmocka')

subdir('unit')
subdir('conformance')
subdir('faults')
subdir('bench')
