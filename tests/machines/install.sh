#!/bin/sh
# Fetches the programs that the machine tests run, into the folder that is named. It needs root on Debian 12,
# and micromamba. Nothing is installed on the machine itself.
set -eu
mkdir -p "$1" && cd "$1"

if [ ! -e has-programs ]; then
    mkdir -p debs/partial programs
    apt-get install --quiet --yes --download-only --no-install-recommends -o Dir::Cache::archives="$PWD/debs" \
        openssh-server podman runc uidmap catatonit containerd debootstrap
    for each in debs/*.deb; do dpkg-deb --extract "$each" programs; done
    chmod -R ug-s programs
    touch has-programs
fi

# No registry is asked for an image: this stands in for the base of both recipes.
if [ ! -e base.tar ]; then
    rm -rf base
    DEBOOTSTRAP_DIR="$PWD/programs/usr/share/debootstrap" unshare --mount programs/usr/sbin/debootstrap \
        --variant=minbase --include=python3,python3-venv,python-is-python3,git,ripgrep,bubblewrap,tini,curl \
        bookworm base
    rm -rf base/var/cache/apt/archives/*.deb base/usr/share/doc base/usr/share/locale base/dev/*
    tar --create --file base.part --directory base . && mv base.part base.tar
    rm -rf base
fi

[ -x kubernetes/bin/kubelet ] || micromamba create --quiet --yes --prefix "$PWD/kubernetes" --channel conda-forge \
    kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd
