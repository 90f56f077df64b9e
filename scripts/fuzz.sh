# shellcheck shell=bash
# Part of ./run: the targets of test/fuzz under libFuzzer.

# build_fuzzer DIRECTORY [OPTION]...
build_fuzzer() {
	install_for_build libcmocka-dev locales clang libclang-rt-14-dev llvm-14 &&
		CC=clang CXX=clang++ configure_tests "$@" -Db_lto=false -Db_lundef=false \
			-Db_sanitize=address,undefined \
			"-Dc_args=-fsanitize=fuzzer-no-link -fno-sanitize-recover=all" &&
		compile "$1" test/fuzz/libfuzzer
}

# fuzzer DIRECTORY [ARGUMENT]...
fuzzer() {
	local launcher=()
	# Clang 14's sanitizers crash at start where the kernel randomizes many address bits.
	if setarch -R true 2>/dev/null; then
		launcher=(setarch -R)
	fi
	UBSAN_OPTIONS=print_stacktrace=1 "${launcher[@]}" "$1/test/fuzz/libfuzzer" "${@:2}"
}

# fuzz_one DIRECTORY TARGET [LIBFUZZER OPTION]...
# The corpus stays in the directory, so that each run goes on from the last.
fuzz_one() {
	local folder=$1/runs/$2 TIMEFORMAT='CPU: %U s + %S s'
	local options=("-dict=$folder/words" "-artifact_prefix=$folder/" -max_len=8192 -len_control=0)
	mkdir -p "$folder/corpus"
	fuzzer "$1" "--target=$2" "--sow=$folder/corpus" >"$folder/words" || return
	if ! { time fuzzer "$1" "--target=$2" "${options[@]}" -timeout=60 "${@:3}" \
		"$folder/corpus"; } 2>"$folder/log"; then
		grep -avE '^(#[0-9]|"|(UN)?COVERED_|  UNCOVERED_)' "$folder/log" | tail -n 80 >&2
		return 1
	fi
	echo "$2: $(grep -aE '^(#[0-9]+\s+DONE|CPU:)' "$folder/log" | paste -s)"
}

# No other step of CI builds with clang. Without optimization that takes half the time.
lint_fuzzer() {
	local directory=${build:?}/fuzz-check
	rm -rf "$directory/runs"
	build_fuzzer "$directory" -Doptimization=0 -Ddebug=false &&
		fuzz_one "$directory" nccl_handles -runs=1000 -seed=1
}

run_fuzz() {
	local directory=${build:?}/fuzz seconds=600 targets=() known target failed=()
	while [[ $# -gt 0 ]]; do
		if [[ $1 == --seconds ]]; then
			[[ ${2:-} =~ ^[1-9][0-9]*$ ]] || bad_usage "--seconds takes a number from 1 up"
			seconds=$2
			shift
		else
			targets+=("$1")
		fi
		shift
	done
	build_fuzzer "$directory" -Doptimization=1
	known=$(fuzzer "$directory" --list)
	[[ ${#targets[@]} -gt 0 ]] || mapfile -t targets <<<"$known"
	for target in "${targets[@]}"; do
		grep -qxFe "$target" <<<"$known" ||
			bad_usage "unknown target '$target'; there are: ${known//$'\n'/ }"
	done
	for target in "${targets[@]}"; do
		say "fuzzing $target for $seconds s, in $directory/runs/$target"
		fuzz_one "$directory" "$target" "-max_total_time=$seconds" -print_coverage=1 ||
			failed+=("$target")
	done
	if [[ ${#failed[@]} -gt 0 ]]; then
		say "fuzzing failed: ${failed[*]}"
		return 1
	fi
}
