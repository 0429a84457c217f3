#!/bin/bash
# Makes the machine a small shop: nginx, an application and its database, a large neighbour, and customers behind eth1.
set -euo pipefail
cp units/*.service /etc/systemd/system
mkdir -p /etc/systemd/system/hostsigma.service.d /srv/database /srv/uploads
echo 'HOSTSIGMA_ARGUMENTS=--record /var/lib/hostsigma/samples.csv' >/etc/default/hostsigma-drill
cat >/etc/systemd/system/hostsigma.service.d/drill.conf <<'END'
[Unit]
Wants=customers.service
After=customers.service
[Service]
EnvironmentFile=/etc/default/hostsigma-drill
END
cat >/etc/nginx/sites-enabled/default <<'END'
server {
  listen 80;
  location / { proxy_pass http://127.0.0.1:8000; }
}
END
mkdir -p /etc/hostsigma
echo 'web: {export_process_names: true}' >/etc/hostsigma/config.yaml
fallocate --length 1G /swap
chmod 600 /swap
mkswap --quiet /swap
systemctl daemon-reload
systemctl start shop neighbour
systemctl restart nginx
