#!/usr/bin/env bash
# What `./dev lint` runs, once everything is installed and built.
set -euo pipefail

CLANG_TIDY=$(command -v clang-tidy-22 || echo clang-tidy-19)
export CLANG_TIDY

files() { find src storage tests bench scripts -type f -name "$1" | sort; }

# Each translation unit and its object file, the largest first. Most are a whole folder.
units() {
  python3 -c '
import json, os
units = [(unit["file"], unit["directory"] + "/" + unit["command"].split(" -o ")[1].split()[0])
         for unit in json.load(open("build/release/compile_commands.json"))
         if "/generated/" not in unit["file"]]
for source, output in sorted(units, key=lambda unit: -os.path.getsize(unit[1])):
    print(source, output, sep="\n")'
}

# tidy SOURCE OBJECT: checks it, unless it has passed since it or the rules last changed.
tidy() {
  local stamp=$2.tidy
  [[ $stamp -nt $2 && $stamp -nt .clang-tidy ]] && return
  if ! output=$("$CLANG_TIDY" --quiet --config-file=.clang-tidy -p build/release "$1" 2>&1); then
    echo "$output"
    return 1
  fi
  touch "$stamp"
}
export -f tidy

echo "clang-format"
{ files '*.cc' && files '*.h'; } | xargs clang-format-19 --dry-run --Werror
echo "shellcheck"
files '*.sh' | xargs shellcheck -x dev .ci/run deploy/package/{before,after}-*
echo "flake8 and mypy"
files '*.py' | xargs /usr/bin/flake8 --max-line-length 100
MYPYPATH=scripts /usr/bin/mypy --strict --cache-dir build/mypy scripts/*.py bench/*.py
echo "eslint and tsc"
node_modules/.bin/eslint --config scripts/eslint.config.js --max-warnings 0 src tests bench scripts
node_modules/.bin/tsc --project bench
node_modules/.bin/tsc --project src/admin
echo "clang-tidy"
# shellcheck disable=SC2016
units | xargs -d '\n' -P "$(nproc)" -n 2 bash -c 'tidy "$@"' tidy
echo "Lint passed."
