# shellcheck shell=bash
# Part of ./run: the targets of test/fuzz under libFuzzer.

build_fuzzer() {
	install_for_build libcmocka-dev locales clang libclang-rt-14-dev llvm-14
	CC=clang CXX=clang++ configure_tests "$1" -Doptimization=1 -Db_lto=false -Db_lundef=false \
		-Db_sanitize=address,undefined \
		"-Dc_args=-fsanitize=fuzzer-no-link -fno-sanitize-recover=all"
	compile "$1" test/fuzz/libfuzzer
}

# fuzz_one PROGRAM TARGET FOLDER SECONDS
# The corpus stays in the folder, so that each run goes on from the last.
fuzz_one() {
	local fuzzer=("${launcher[@]}" "$1" "--target=$2") folder=$3 TIMEFORMAT='CPU: %U s + %S s'
	mkdir -p "$folder/corpus"
	"${fuzzer[@]}" "--sow=$folder/corpus" >"$folder/words" || return
	fuzzer+=("-dict=$folder/words" "-artifact_prefix=$folder/" "-max_total_time=$4")
	fuzzer+=(-max_len=8192 -len_control=0 -timeout=60 -print_coverage=1)
	if ! { time "${fuzzer[@]}" "$folder/corpus"; } 2>"$folder/log"; then
		grep -avE '^(#[0-9]|"|(UN)?COVERED_|  UNCOVERED_)' "$folder/log" | tail -n 80 >&2
		return 1
	fi
	echo "$2: $(grep -aE '^(#[0-9]+\s+DONE|CPU:)' "$folder/log" | paste -s)"
}

run_fuzz() {
	local directory=${build:?}/fuzz seconds=600 launcher=() targets=() known target failed=()
	local program=$directory/test/fuzz/libfuzzer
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
	# Clang 14's sanitizers crash at start where the kernel randomizes many address bits.
	if setarch -R true 2>/dev/null; then
		launcher=(setarch -R)
	fi
	export UBSAN_OPTIONS=print_stacktrace=1
	build_fuzzer "$directory"
	known=$("${launcher[@]}" "$program" --list)
	[[ ${#targets[@]} -gt 0 ]] || mapfile -t targets <<<"$known"
	for target in "${targets[@]}"; do
		grep -qxFe "$target" <<<"$known" ||
			bad_usage "unknown target '$target'; there are: ${known//$'\n'/ }"
	done
	for target in "${targets[@]}"; do
		say "fuzzing $target for $seconds s, in $directory/runs/$target"
		fuzz_one "$program" "$target" "$directory/runs/$target" "$seconds" ||
			failed+=("$target")
	done
	if [[ ${#failed[@]} -gt 0 ]]; then
		say "fuzzing failed: ${failed[*]}"
		return 1
	fi
}
