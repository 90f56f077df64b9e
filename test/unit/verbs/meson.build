verbs_unit_options = {
  'link_with': [engine_test_support, base_test_support],
  'dependencies': [weft_internals, cmocka],
}

foreach name : ['credits', 'pairing']
  test('verbs-' + name, executable(name, name + '.c', kwargs: verbs_unit_options),
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    suite: 'unit',
    timeout: 120,
  )
endforeach

if not is_variable('guest_test')
  subdir_done()
endif
test('verbs-links', guest_test,
  args: [
    '--cpus', '2', '--env', 'CMOCKA_MESSAGE_OUTPUT=TAP',
    '--', executable('links', 'links.c', kwargs: verbs_unit_options),
  ],
  kwargs: guest_test_options + {'suite': 'guest'},
)
