# shellcheck shell=bash
# Part of ./run: CUDA's headers, runtime and compiler, and NCCL; and the pack of test/gpu.

# NVIDIA's own packages. Together they are far smaller than the toolkit, and need no driver.
cuda_wheels=(
	nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85
	nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88 nvidia-nccl-cu13==2.28.9
)

# has_nvcc_and_nccl ROOT
has_nvcc_and_nccl() {
	[[ -x $1/bin/nvcc && -x $1/bin/bin2c ]] || return
	cc -x c - -o /dev/null -isystem "$1/include" -L"$1/lib64" -L"$1/lib" -lnccl -lcudart \
		2>/dev/null <<-'END'
			#include <nccl.h>
			_Static_assert(NCCL_VERSION_CODE >= 22300, "");
			int main(void) { return 0; }
		END
}

# fetch_cuda DIRECTORY
fetch_cuda() {
	local partial=$1.partial
	local root=$partial/wheels/nvidia/cu13 nccl=$partial/wheels/nvidia/nccl
	say "fetching ${cuda_wheels[*]} into $1"
	install_missing python3-venv && rm -rf "$1" "$partial" && python3 -m venv "$partial" &&
		quietly "$partial/bin/pip" install --no-deps --only-binary :all: \
			--target "$partial/wheels" "${cuda_wheels[@]}" || return
	# Wheels hold no symlinks, so the names that the linker looks for are missing.
	cp -rl "$nccl"/{include,lib} "$root" && ln -s libnccl.so.2 "$root/lib/libnccl.so" &&
		ln -s libcudart.so.13 "$root/lib/libcudart.so" && mv "$root" "$1" && rm -r "$partial"
}

# Sets cuda_root, and leaves it empty if CUDA and NCCL cannot be had.
install_cuda() {
	local fetched=${build:?}/cuda
	for cuda_root in "${CUDA_HOME:-/usr/local/cuda}" "$fetched"; do
		! has_nvcc_and_nccl "$cuda_root" || return 0
	done
	if ! fetch_cuda "$fetched" || ! has_nvcc_and_nccl "$fetched"; then
		say "CUDA and NCCL cannot be had, so the CUDA driver and its tests are left out"
		cuda_root=
	fi
}

run_gpu_pack() {
	[[ $# -eq 0 ]] || bad_usage "gpu-pack takes no arguments"
	install_for_tests
	[[ -n $cuda_root ]] || return
	configure_tests "${build:?}"
	compile "$build" gpu-pack-parts
	python3 scripts/gpu_pack.py "$build" "$build/weft-gpu.tar.gz"
}
