# Only examples: files under /etc belong to the operator.
install_data(
  'container.conf',
  'dpdk-host.conf',
  'dpdk-memif-client.conf',
  'dpdk-memif-server.conf',
  'nccl.conf',
  'roce-cluster.conf',
  'single-host.conf',
  'weft.conf',
  install_dir: get_option('datadir') / 'weft',
)
