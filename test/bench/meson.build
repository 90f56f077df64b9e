# Benchmarks, never tests. They are compiled here so that they keep compiling; `./run bench` runs
# its own builds.
bench_messages = files('messages.c', 'measure.c', 'pair.c')
executable('peer_weft', 'workloads.c', bench_messages, 'on_weft.c', 'peer_weft.c',
  dependencies: weft)
executable('peer_raw', 'nccl_workloads.c', bench_messages, 'on_weft.c', 'peer_raw.c',
  dependencies: weft)
executable('peer_nccl', 'nccl_workloads.c', bench_messages, 'peer_nccl.c',
  include_directories: root_include,
  dependencies: cc.find_library('dl', required: false),
  build_rpath: meson.project_build_root() / 'api/nccl',
)
executable('rma_weft', 'one_sided.c', 'measure.c', 'pair.c', 'on_weft.c', 'peer_weft.c',
  'rma_weft.c', dependencies: weft)
executable('sum_weft', 'all_reduce.c', bench_messages, 'on_weft.c', 'peer_weft.c',
  dependencies: weft)
executable('kv_transfer', 'kv_transfer.c', 'on_weft.c', 'pair.c', dependencies: [weft, hccd])
executable('crowd', 'crowd.c', 'on_weft.c', 'pair.c', dependencies: weft)
executable('stall', 'stall.c', 'pair.c', 'on_weft.c', 'peer_raw.c', dependencies: [weft, threads])
executable('idle', 'idle.c', 'pair.c', dependencies: weft)
executable('tails_weft', 'tails.c', bench_messages, 'on_weft.c', 'peer_weft.c', dependencies: weft)
executable('bystanders', 'bystanders.c', bench_messages, 'on_weft.c', 'peer_raw.c',
  dependencies: weft)
executable('matching', 'matching.c', bench_messages, 'on_weft.c', 'peer_weft.c', dependencies: weft)
executable('inbox', 'inbox.c', 'on_weft.c', 'pair.c', dependencies: weft)
executable('crowded_weft', 'crowded_sum.c', 'measure.c', 'pair.c', 'on_weft.c', 'peer_weft.c',
  dependencies: weft)
if dpdk.found()
  executable('ethdev_pingpong', 'ethdev_pingpong.c', 'pair.c', dependencies: dpdk)
endif

test('bench', python,
  args: files('test_bench.py'),
  env: {
    'PYTHONPATH': meson.project_source_root() / 'test/apps',
    'PYTHONDONTWRITEBYTECODE': '1',
    'TEST_BUILD_ROOT': meson.project_build_root(),
  },
  depends: [libweft, libhccd],
  protocol: 'tap',
  suite: ['apps', 'unsanitized'],
  timeout: 120,
)
