#!/bin/sh
# Usage: tools.sh DIR [PROGRAM...]
# Puts into DIR/bin each program that is neither there nor on PATH. By default these are
# helm and, on Linux, the sandbox's control plane.
set -eu

kubernetes=1.34.3
etcd=3.6.17
helm=3.19.0
helm4=4.2.0
golangci=2.12.2
helmfile=1.5.2

dir=$1
shift
os=$(go env GOHOSTOS)
arch=$(go env GOHOSTARCH)
if [ $# -eq 0 ]; then
	set -- helm
	if [ "$os" = linux ]; then
		set -- "$@" etcd kube-apiserver kube-controller-manager kube-scheduler
	fi
fi

mkdir -p "$dir/bin"
work=$(mktemp -d "$dir/download.XXXXXX")
trap 'rm -rf "$work"' EXIT

from_conda() {
	case $1 in
	etcd) return 1 ;; # it has only 3.4, on which an API server neither streams lists nor answers them from its cache
	kube-*) package=kubernetes-server=$kubernetes ;;
	kubectl) package=kubernetes-client=$kubernetes ;;
	helm) package=kubernetes-helm=$helm ;;
	helm4) package=kubernetes-helm=$helm4 ;;
	golangci-lint) package=golangci-lint=$golangci ;;
	helmfile) package=helmfile=$helmfile ;;
	*) package=$1 ;;
	esac
	prefix=$dir/conda/$(echo "$package" | tr = -)
	if [ ! -x "$prefix/bin/${1%4}" ]; then
		micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$package" || return
	fi
	ln -sf "$prefix/bin/${1%4}" "$dir/bin/$1"
}

# download URL CHECKSUMS_URL saves URL as $work/file, and fails unless its digest is a published one.
download() {
	curl --fail --silent --show-error --location --retry 3 --output "$work/file" "$1"
	curl --fail --silent --show-error --location --retry 3 --output "$work/sums" "$2"
	if [ "$os" = darwin ]; then
		digest=$(shasum -a 256 <"$work/file")
	else
		digest=$(sha256sum <"$work/file")
	fi
	if ! grep -q "^${digest%% *}" "$work/sums"; then
		echo "$1 does not match the checksum at $2; nothing was installed from it" >&2
		exit 1
	fi
}

from_release() {
	case $1 in
	kube-* | kubectl)
		url=https://dl.k8s.io/release/v$kubernetes/bin/$os/$arch/$1
		download "$url" "$url.sha256"
		chmod +x "$work/file"
		mv "$work/file" "$dir/bin/$1"
		;;
	etcd)
		# `go install` refuses a module with replace directives, so it is built as a dependency.
		go mod init -C "$work" tools
		go get -C "$work" "go.etcd.io/etcd/server/v3@v$etcd"
		go build -C "$work" -o "$dir/bin/etcd" go.etcd.io/etcd/server/v3
		;;
	helm | helm4)
		version=$helm
		if [ "$1" = helm4 ]; then
			version=$helm4
		fi
		url=https://get.helm.sh/helm-v$version-$os-$arch.tar.gz
		download "$url" "$url.sha256sum"
		tar -xzf "$work/file" -C "$work"
		mv "$work/$os-$arch/helm" "$dir/bin/$1"
		;;
	helmfile)
		url=https://github.com/helmfile/helmfile/releases/download/v$helmfile/helmfile_$helmfile
		download "${url}_${os}_$arch.tar.gz" "${url}_checksums.txt"
		tar -xzf "$work/file" -C "$dir/bin" helmfile
		;;
	golangci-lint)
		GOBIN=$dir/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci"
		;;
	*)
		echo "no download is known for $1" >&2
		exit 1
		;;
	esac
}

for program; do
	if [ -x "$dir/bin/$program" ] || command -v "$program" >/dev/null; then
		continue
	fi
	echo "Getting $program into $dir/bin"
	if command -v micromamba >/dev/null && from_conda "$program"; then
		continue
	fi
	from_release "$program"
done
