# shellcheck shell=bash
# Part of ./run: packages and builds.

build_packages=(
	build-essential meson ninja-build pkg-config python3
	libdpdk-dev libedit-dev libhwloc-dev libibverbs-dev libinih-dev libjansson-dev libpmix-dev
	libsodium-dev liburcu-dev
)
test_packages=(
	libcmocka-dev dpdk-dev iproute2 locales nftables libopenmpi-dev openmpi-bin libmpich-dev mpich
	python3-prometheus-client abigail-tools cmake debhelper git man-db patchelf
)

say() {
	echo "run: $*" >&2
}

bad_usage() {
	say "$@"
	usage >&2
	exit 2
}

have() {
	command -v "$1" >/dev/null
}

# Shows a command's output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) && return
	echo "$output" >&2
	return 1
}

apt_get() {
	local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
	if [[ $EUID -ne 0 ]]; then
		command=(sudo "${command[@]}")
	fi
	quietly "${command[@]}"
}

install_missing() {
	local package missing=()
	if ! have dpkg-query; then
		say "this is not Debian; assuming that the equivalents of these are installed: $*"
		return
	fi
	for package in "$@"; do
		if [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) != *[ih]i* ]]; then
			missing+=("$package")
		fi
	done
	[[ ${#missing[@]} -gt 0 ]] || return 0
	if [[ $EUID -ne 0 ]] && ! have sudo; then
		say "as root, run: apt-get install ${missing[*]}"
		return 1
	fi
	say "installing ${missing[*]}"
	apt_get update || say "some package lists are stale; trying with them"
	apt_get install -y --no-install-recommends "${missing[@]}"
}

# install_for_build [MORE PACKAGES]...
install_for_build() {
	install_missing "${build_packages[@]}" "$@"
}

# install_for_tests [MORE PACKAGES]...
install_for_tests() {
	install_for_build "${test_packages[@]}" "$@" && install_cuda
}

# Sets the caller's array `cuda` to Meson's options for what install_cuda has found.
choose_cuda_options() {
	cuda=(-Dcuda=disabled)
	[[ -z ${cuda_root:-} ]] || cuda=(-Dcuda=enabled "-Dcudadir=$cuda_root")
}

# configure_tests DIRECTORY [OPTION]...
# A driver that was left out would take its tests with it, unnoticed.
configure_tests() {
	local cuda
	choose_cuda_options
	configure "$1" -Dtests=true -Dverbs=enabled -Ddpdk=enabled -Dpmix=enabled -Dtools=enabled \
		"${cuda[@]}" "${@:2}"
}

# configure DIRECTORY [OPTION]...
configure() {
	if [[ ! -f $1/build.ninja ]]; then
		quietly meson setup "$@"
	elif [[ $# -gt 1 ]]; then
		# `meson configure` is quick, but knows no option that is newer than the directory.
		meson configure "$@" &>/dev/null || quietly meson setup --reconfigure "$@"
	fi
}

# compile DIRECTORY [TARGET]...
compile() {
	say "building in $1"
	quietly ninja -C "$@"
}
