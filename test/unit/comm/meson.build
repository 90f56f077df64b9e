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
