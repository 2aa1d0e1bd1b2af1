#!/bin/sh
# Builds an archive of the coppice command for each system, with checksums, into a folder (default dist).
# The version is the git tag or commit, as the go command records it.
set -eu
mkdir -p "${1:-dist}"
out=$(cd "${1:-dist}" && pwd)
cd "$(dirname "$0")/.."
version=$(git describe --tags --always --dirty)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for target in ${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64}; do
  name=coppice-$version-${target%/*}-${target#*/}
  mkdir -p "$work/$name/examples"
  CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -buildvcs=true -trimpath -ldflags='-s -w' -o "$work/$name/" ./cmd/coppice
  cp -R README.md CHANGELOG.md docs specs "$work/$name/"
  cp -R examples/data "$work/$name/examples/"
  tar -C "$work" -czf "$out/$name.tar.gz" "$name"
  echo "$out/$name.tar.gz"
done
cd "$out"
sha256sum coppice-"$version"-*.tar.gz >SHA256SUMS 2>/dev/null || shasum -a 256 coppice-"$version"-*.tar.gz >SHA256SUMS
