#!/usr/bin/env bash
# Prints the folder that holds the source of the last release, and first unpacks it from git's
# history if need be. It exits with status 3 if the history lacks the release.
set -euo pipefail
cd "$(dirname "$0")/.."

commit=13c7ac4093e647ac83c0b7ff9f96708cf43e4ff8

if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
  echo "the released commit ${commit:0:7} is not in git's history (a shallow clone needs git fetch --unshallow)" >&2
  exit 3
fi

# Inside the repository, the released TypeScript finds node_modules.
folder=$PWD/.tools/released/$commit
if [[ ! -d $folder/rally ]]; then
  mkdir -p "$folder"
  partial=$(mktemp -d "$folder/partial.XXXXXX")
  trap 'rm -rf "$partial"' EXIT
  git archive --prefix rally/ "$commit" | tar -x -C "$partial"
  # The move is atomic, and fails if another run got there first.
  mv "$partial/rally" "$folder" 2>/dev/null || [[ -d $folder/rally ]]
fi
echo "$folder/rally"
