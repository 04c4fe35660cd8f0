# shellcheck shell=bash disable=SC2154
# The part of tracedepot-ci for pytest. A plugin notes how each file of tests ends, even if an
# extension crashes the interpreter. Then a file is recorded in an interpreter of its own.

leading=1
[[ ${2:-} != -m || ${1##*/} != python* ]] || leading=3
command=("${@:1:leading}" -p tracedepot_pytest "${@:leading+1}")
begin
export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$here/runners/pytest
run_first "${command[@]}"

declare -A verdicts=()
files=() options=()
[[ ! -e $spool/notes ]] || while IFS=' ' read -r -d '' kind text; do
	if [[ $kind == option ]]; then
		options+=("$text")
	else
		[[ ${verdicts[$text]:-} ]] || files+=("$text")
		verdicts[$text]=$kind
	fi
done <"$spool/notes"
# Two runs then take the same path through their dictionaries.
export PYTHONHASHSEED=${PYTHONHASHSEED:-0}
for file in "${files[@]}"; do
	[[ ${verdicts[$file]} == idle ]] || TRACEDEPOT_CI_PYTEST_FILE=$file \
		tracedepot-launch "${verdicts[$file]}" "$file" "${command[@]}" "${options[@]}" </dev/null
done
