#!/bin/bash
# At each boot: two mounts on the spare disk, and eth1 in a namespace, so that requests really cross eth0.
set -euo pipefail
modprobe dm-delay
dmsetup create database --table '0 524288 linear /dev/vdb 0'
dmsetup create uploads --table '0 1572864 linear /dev/vdb 524288'
for name in database uploads; do
  blkid --probe /dev/mapper/$name >/dev/null || mkfs.ext4 -q -m 0 -E lazy_itable_init=0 /dev/mapper/$name
  mount /dev/mapper/$name /srv/$name
done
[[ -e /srv/uploads/old ]] || fallocate --length 250M /srv/uploads/old

ip netns add outside
ip link set eth1 netns outside
ip address add 192.0.2.1/30 dev eth0
ip link set eth0 up
ip -n outside address add 192.0.2.2/30 dev eth1
ip -n outside link set eth1 up
