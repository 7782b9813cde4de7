#!/usr/bin/env bash
# Gives each file and folder of the Unity package its .meta file, without which Unity ignores it in a package
# from git. An id is a hash of the path, so it stays the same from one run to the next.
set -euo pipefail
cd "$(dirname "$0")/package"

find . -name '*.meta' -delete
# Unity does not see a folder whose name ends in a tilde, but copies what is in it when a sample is imported.
find . -mindepth 1 ! -name '*.meta' ! -name '*~' ! -name '.*' ! -name RallyLink | while read -r path; do
  guid=$(echo "com.rally.client/$path" | git hash-object --stdin)
  {
    echo "fileFormatVersion: 2"
    echo "guid: ${guid:0:32}"
    [[ ! -d $path ]] || echo "folderAsset: yes"
  } >"$path.meta"
done
