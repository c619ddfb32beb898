#!/usr/bin/env bash
# Sees that each test in the last column of docs/guarantees.md is defined.
set -euo pipefail
source "$(dirname "$0")/../../tools/suites.sh"

is_defined() {
    grep -rqE "^([A-Z_]*TEST(_ON)?\(| *def )?$1[(,)]" tests tools
}

# shellcheck disable=SC2016
names=$(sed -n '/^## Checking/q; s/^|.*| \(`.*`\) |$/\1/p' docs/guarantees.md | tr -d '`,')
for name in $names; do check "docs/guarantees.md names $name, which is no test" is_defined "$name"; done
tally
