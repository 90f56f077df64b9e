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

# One with a decimal comma, whichever locales the machine has installed.
german_locale = custom_target('german-locale',
  output: 'de_DE.ISO-8859-1',
  command: [find_program('localedef'), '-i', 'de_DE', '-f', 'ISO-8859-1', './@OUTPUT@'],
  build_by_default: true,
)

foreach name : ['rank_table_errors', 'rank_table_forms', 'rank_table_random']
  test(name,
    executable(name, name + '.c', 'rank_table_support.c',
      c_args: base_test_args,
      link_with: base_test_support,
      dependencies: [weft_internals, cmocka],
    ),
    protocol: 'tap',
    env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP', 'LOCPATH': meson.current_build_dir()},
    depends: german_locale,
    suite: 'unit',
    timeout: 120,
  )
endforeach
