#!/bin/sh
# Usage: dist.sh VERSION [OS/ARCH...]
# Builds an archive of the static binary for each platform into dist/, and their checksums.
set -eu

version=$1
shift
if [ $# -eq 0 ]; then
	set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
fi
rm -rf dist
for platform; do
	os=${platform%/*}
	arch=${platform#*/}
	name=meshup_${version}_${os}_$arch
	echo "Building $name"
	mkdir -p "dist/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X main.version=$version" -o "dist/$name/" ./cmd/meshup
	cp -R README.md CHANGELOG.md docs "dist/$name/"
	if [ "$os" = windows ]; then
		(cd dist && zip -qr "$name.zip" "$name")
	else
		tar -C dist -czf "dist/$name.tar.gz" "$name"
	fi
	rm -r "dist/$name"
done
cd dist
if [ "$(uname -s)" = Darwin ]; then
	shasum -a 256 meshup_* >SHA256SUMS
else
	sha256sum meshup_* >SHA256SUMS
fi
