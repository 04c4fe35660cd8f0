# shellcheck shell=bash disable=SC2154
# The part of tracedepot-ci for `ctest`. The first run is the command as it was given. For a second
# one, tracedepot.cmake puts a launcher before each test, so that CTest itself sees to fixtures,
# locks, variables and time limits. The launcher ends at once unless there is something to record.

# The same tests, but once each, to the end, and with no report.
again=("$1")
for ((i = 2; i <= $#; i++)); do
	case ${!i} in
	-S* | --script* | --build-and-test) run_unrecorded "ctest ${!i} chooses its own folder" ;;
	-N | --show-only* | --print-labels | --list-presets | -h | --help* | --version) exec "$@" ;;
	-[DMTO] | --dashboard | --test-model | --test-action | --output-log | --output-junit | --repeat | \
		--repeat-until-fail) ((i++)) ;;
	-[DMTO]?* | --output-log=* | --output-junit=* | --repeat=* | --stop-on-failure | -Q | --quiet) ;;
	*) again+=("${!i}") ;;
	esac
done

restore() {
	cp -p "$spool/CTestTestfile.cmake" "$folder/" &&
		rm -rf "$folder/Testing/Temporary" && cp -a "$spool/Temporary" "$folder/Testing/"
	rm -rf "$spool"
}

run_second() {
	folder=$("${again[@]}" -N 2>/dev/null | sed -n 's/^Test project //p')
	[[ -w $folder/CTestTestfile.cmake ]] || return
	cp -a "$folder/CTestTestfile.cmake" "$folder/Testing/Temporary" "$spool/" || return
	trap restore EXIT
	# A run that passes leaves an older list as it was.
	((status == 0)) || find "$folder/Testing/Temporary" -name 'LastTestsFailed*.log' \
		-newer "$spool/began" -exec cat {} + >"$spool/failed"
	# shellcheck disable=SC2016
	printf '%s\n' 'if(DEFINED ENV{TRACEDEPOT_CI_CTEST})' 'include("$ENV{TRACEDEPOT_CI_CTEST}")' 'endif()' |
		cat - "$spool/CTestTestfile.cmake" >"$folder/CTestTestfile.cmake"
	# A preset may name reports too. CTest renames its log into place, so that must not be /dev/null.
	TRACEDEPOT_CI_CTEST=$here/tracedepot.cmake "${again[@]}" --output-log "$spool/log" \
		--output-junit "$spool/junit.xml" </dev/null &>"$spool/second"
	! grep -A3 'CMake Error' "$spool/second" >&2
}

begin
run_first "$@"
run_second || say "the tests are not recorded: ctest cannot run them again in '$folder'"
