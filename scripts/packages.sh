# shellcheck shell=bash
# Part of ./run: the Debian package, the NCCL plugin's archive, and the baseline of the ABI.

release_options() {
	if [[ -n ${cuda_root:-} ]]; then
		echo "-Dcuda=enabled -Dcudadir=$cuda_root"
	else
		echo -Dcuda=disabled
	fi
}

write_changelog() {
	local version
	version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build)
	printf 'weft (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
		"$version" "$(sed -n 's/^Maintainer: //p' packaging/debian/control)" "$(date -R)"
}

run_deb() {
	local work=${build:?}/deb
	[[ $# -eq 0 ]] || bad_usage "deb takes no arguments"
	install_for_build debhelper
	install_cuda
	rm -rf "$work" "$build"/weft{,-dbgsym}_*.deb && mkdir -p "$work/weft"
	cp -r api apps config docs drivers engine packaging packaging/debian meson.build \
		meson_options.txt "$work/weft"
	write_changelog >"$work/weft/debian/changelog"
	say "building in $work"
	(cd "$work/weft" && WEFT_MESON_OPTIONS=$(release_options) quietly dpkg-buildpackage -b -us -uc)
	mv "$work"/*.deb "$build" && rm -r "$work"
	echo "$build"/weft_*.deb
}

run_nccl_pack() {
	local options
	[[ $# -eq 0 ]] || bad_usage "nccl-pack takes no arguments"
	install_for_build patchelf
	install_cuda
	read -ra options <<<"$(release_options)"
	configure "$build" -Dverbs=enabled "${options[@]}"
	compile "$build" api/nccl/libnccl-net-weft.so apps/info/weft-info apps/testpmd/weft-testpmd
	python3 scripts/nccl_pack.py "$build" "$build/weft-nccl.tar.gz"
}

run_record_abi() {
	[[ $# -eq 0 ]] || bad_usage "record-abi takes no arguments"
	install_for_build abigail-tools
	configure "$build"
	compile "$build"
	python3 scripts/abi.py --record "$build"
}
