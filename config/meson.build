# Only an example: files under /etc belong to the operator.
install_data('weft.conf', install_dir: get_option('datadir') / 'weft')
