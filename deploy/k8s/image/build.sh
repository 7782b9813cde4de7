#!/usr/bin/env bash
# Builds an image of any main package that calls rally.Main.
#
#     build.sh NAME:TAG [PACKAGE]
#
# IMAGE_BUILDER is the command that gets the tag and the context. GOARCH picks the architecture.
set -euo pipefail

tag=${1:?usage: build.sh NAME:TAG [PACKAGE]}
package=${2:-./cmd/rally}
arch=$(go env GOARCH)
read -ra builder <<<"${IMAGE_BUILDER:-docker build --platform linux/$arch -t}"

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT

for bundle in "${SSL_CERT_FILE:-}" /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem; do
  if [[ -f $bundle ]]; then
    install -m 644 "$bundle" "$context/ca-certificates.crt"
    break
  fi
done
[[ -f $context/ca-certificates.crt ]] || { echo "no CA certificates found: set SSL_CERT_FILE" >&2; exit 1; }

CGO_ENABLED=0 GOOS=linux go build -ldflags='-s -w' -o "$context/rally" "$package"
chmod 755 "$context/rally"
cp "$(dirname "$0")/Dockerfile" "$context"
"${builder[@]}" "$tag" "$context"
