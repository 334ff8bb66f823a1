#!/bin/sh
# Runs inside the image: installs the packages and files, and removes Packer's SSH access.
set -eu
cd /tmp/staged
export DEBIAN_FRONTEND=noninteractive PATH=/usr/sbin:/usr/bin:/sbin:/bin

# No package may start a service here.
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
xargs apt-get install -y --no-install-recommends -o Dpkg::Options::=--force-unsafe-io -- <packages
tar -xf root.tar -C / --no-same-owner --keep-directory-symlink --no-overwrite-dir
sh -e setup.sh

cd /
apt-get clean
rm -r /tmp/staged /root/.ssh /usr/sbin/policy-rc.d /sbin/provision-init /etc/ssh/ssh_host_*
