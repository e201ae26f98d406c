#!/usr/bin/env bash
# What `./dev lint` runs, once everything is installed and built.
set -euo pipefail

CLANG_TIDY=$(command -v clang-tidy-22 || echo clang-tidy-19)
export CLANG_TIDY

files() { find src storage tests bench scripts -type f -name "$1" | sort; }

# Checks one source file, unless it has passed since it, its headers or the rules last changed.
tidy() {
  local stamp=build/release/tidy/$1.passed object
  object=$(find "build/release/${1%%/*}" -name "${1##*/}.o" -newer "$stamp" -print -quit 2>/dev/null)
  [[ -f $stamp && -z $object && $stamp -nt .clang-tidy && $stamp -nt $1 ]] && return
  mkdir -p "${stamp%/*}"
  touch "$stamp.begun"
  if ! output=$("$CLANG_TIDY" --quiet -p build/release "$1" 2>&1); then
    echo "$output"
    return 1
  fi
  mv "$stamp.begun" "$stamp"
}
export -f tidy

echo "clang-format"
{ files '*.cc' && files '*.h'; } | xargs clang-format-19 --dry-run --Werror
echo "shellcheck"
files '*.sh' | xargs shellcheck -x dev .ci/run deploy/debian/*
echo "flake8 and mypy"
files '*.py' | xargs /usr/bin/flake8 --max-line-length 100
MYPYPATH=scripts /usr/bin/mypy --strict --cache-dir build/mypy scripts/*.py bench/*.py
echo "eslint and tsc"
node_modules/.bin/eslint --config scripts/eslint.config.js --max-warnings 0 src tests bench scripts
node_modules/.bin/tsc --project bench
node_modules/.bin/tsc --project src/admin
echo "clang-tidy"
# shellcheck disable=SC2016
files '*.cc' | xargs -P "$(nproc)" -n 1 bash -c 'tidy "$1"' tidy
echo "Lint passed."
