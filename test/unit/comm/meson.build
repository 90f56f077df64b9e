foreach name : ['combine', 'plans']
  test(name,
    executable(name, name + '.c',
      link_with: base_test_support,
      dependencies: [weft_internals, trial_model, cmocka],
    ),
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    suite: 'unit',
    timeout: 120,
  )
endforeach

foreach name : ['rank_table_errors', 'rank_table_forms', 'rank_table_random']
  test(name,
    executable(name, name + '.c', 'rank_table_support.c',
      c_args: base_test_args,
      link_with: base_test_support,
      dependencies: [weft_internals, cmocka],
    ),
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'},
    suite: 'unit',
    timeout: 120,
  )
endforeach
