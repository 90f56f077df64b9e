guest_test = find_program('guest-test')
guest_test_options = harness_test_options + {
  'env': {'GUEST_KERNEL': meson.project_build_root() / 'guest-kernel'},
  'suite': ['guest', 'unsanitized'],
}

# The kernel's command line reserves the huge pages, so no test can change a host's pool.
test('huge_pages', guest_test,
  args: [
    '--numa', '--rails', '0', '--append', 'hugepagesz=2M hugepages=0:8,1:8',
    '--env', 'CMOCKA_MESSAGE_OUTPUT=TAP',
    '--', executable('huge_pages', 'huge_pages.c', dependencies: harness),
  ],
  kwargs: guest_test_options,
)

over_verbs = find_program('over-verbs')

if dpdk.found()
  executable('memif_switch', 'memif_switch.c', dependencies: dpdk)
endif
