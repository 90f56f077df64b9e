# shellcheck shell=bash
# Part of ./run: the library and its unit tests for aarch64, under qemu-user.

cross_tools=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user locales)
cross_libraries=(libcmocka-dev libhwloc-dev libinih-dev libjansson-dev libsodium-dev liburcu-dev)

# fetch_sysroot DIRECTORY
# apt gets lists and a status of its own, so this machine gains no second architecture.
fetch_sysroot() {
	local partial=$1.partial package
	local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
		-o "Dir::State=$partial" -o "Dir::State::status=$partial/status" -o "Dir::Cache=$partial")
	say "fetching Debian's arm64 libraries into $1"
	rm -rf "$partial" && mkdir -p "$partial"/{lists,archives}/partial &&
		touch "$partial/status" || return
	quietly "${apt[@]}" update || say "some package lists are missing; trying without them"
	quietly "${apt[@]}" install -y --download-only --no-install-recommends \
		"${cross_libraries[@]}" || return
	# The cross compiler has these already.
	rm -f "$partial"/archives/{libc6,linux-libc}-dev_*.deb
	for package in "$partial"/archives/*.deb; do
		dpkg -x "$package" "$partial/root" || return
	done
	mv "$partial/root" "$1" && rm -r "$partial"
}

# describe_cross SYSROOT
describe_cross() {
	local libraries=$1/usr/lib/aarch64-linux-gnu namespace=
	# Some tests need one, and cannot make it from inside qemu.
	if unshare --map-root-user true 2>/dev/null; then
		namespace="'unshare', '--map-root-user', "
	fi
	cat <<-END
		[binaries]
		c = 'aarch64-linux-gnu-gcc'
		ar = 'aarch64-linux-gnu-gcc-ar'
		strip = 'aarch64-linux-gnu-strip'
		pkgconfig = 'pkg-config'
		exe_wrapper = [$namespace'qemu-aarch64', '-L', '$1']

		[built-in options]
		c_link_args = ['-L$libraries', '-Wl,-rpath-link,$libraries:$1/lib/aarch64-linux-gnu']

		[properties]
		sys_root = '$1'
		pkg_config_libdir = '$libraries/pkgconfig'

		[host_machine]
		system = 'linux'
		cpu_family = 'aarch64'
		cpu = 'aarch64'
		endian = 'little'
	END
}

build_for_aarch64() {
	local sysroot=${build:?}/aarch64-root
	install_for_build "${cross_tools[@]}" || return
	[[ -d $sysroot ]] || fetch_sysroot "$sysroot" || return
	if [[ ! -f $directory/build.ninja ]]; then
		describe_cross "$sysroot" >"$sysroot/cross.ini"
		configure "$directory" --cross-file "$sysroot/cross.ini" -Dtests=true -Dwerror=true \
			-Db_lto=false -Dverbs=enabled -D{tools,dpdk,pmix,cuda}=disabled || return
	fi
	compile "$directory"
}

run_aarch64() {
	local directory=${build:?}/aarch64
	local log=$directory/meson-logs/testlog.json
	rm -f "$log"
	if build_for_aarch64; then
		meson test -C "$directory" --no-rebuild --print-errorlogs --timeout-multiplier 5 "$@" ||
			true
	fi
	python3 scripts/count_tests.py "$log"
}
