# shellcheck shell=bash
# Part of ./run: the Debian package, the NCCL plugin's archive, and the baseline of the ABI.

write_changelog() {
	local version
	version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build)
	printf 'weft (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
		"$version" "$(sed -n 's/^Maintainer: //p' packaging/debian/control)" "$(date -R)"
}

run_deb() {
	local work=${build:?}/deb cuda
	[[ $# -eq 0 ]] || bad_usage "deb takes no arguments"
	install_for_build debhelper
	install_cuda
	rm -rf "$work" "$build"/weft{,-dbgsym}_*.deb && mkdir -p "$work/weft"
	cp -r api apps config docs drivers engine packaging packaging/debian meson.build \
		meson_options.txt "$work/weft"
	write_changelog >"$work/weft/debian/changelog"
	choose_cuda_options
	say "building in $work"
	(cd "$work/weft" && WEFT_MESON_OPTIONS=${cuda[*]} quietly dpkg-buildpackage -b -us -uc)
	mv "$work"/*.deb "$build" && rm -r "$work"
	echo "$build"/weft_*.deb
}

run_nccl_pack() {
	local cuda
	[[ $# -eq 0 ]] || bad_usage "nccl-pack takes no arguments"
	install_for_build patchelf
	install_cuda
	choose_cuda_options
	configure "$build" -Dverbs=enabled "${cuda[@]}"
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
