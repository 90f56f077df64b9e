# Only examples: files under /etc belong to the operator.
install_data('weft.conf', 'dpdk-memif-client.conf', 'dpdk-memif-server.conf',
  install_dir: get_option('datadir') / 'weft')
