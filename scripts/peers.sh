# shellcheck shell=bash
# Part of ./run: UCX and Open MPI, which the benchmarks compare against.

# Sets peer_prefix. conda-forge's releases are much newer and faster than Debian's.
install_peers() {
	if ! have micromamba; then
		peer_prefix=/usr
		install_missing libucx-dev ucx-utils libopenmpi-dev openmpi-bin
		return
	fi
	peer_prefix=${build:?}/peers
	if [[ ! -x $peer_prefix/bin/mpirun || ! -x $peer_prefix/bin/ucx_info ]]; then
		say "installing UCX and Open MPI into $peer_prefix"
		quietly micromamba create -y -p "$peer_prefix" --override-channels -c conda-forge \
			ucx openmpi
	fi
}

peer_pkg_config() {
	PKG_CONFIG_PATH=$peer_prefix/lib/pkgconfig pkg-config "$@"
}
