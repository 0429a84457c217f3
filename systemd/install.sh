#!/bin/bash
# Each version gets a virtual environment of its own, and the link `current` chooses the one that runs.
set -euo pipefail
umask 022

readonly PREFIX=/opt/hostsigma
readonly CURRENT=$PREFIX/current
readonly COMMAND=/usr/local/bin/hostsigma
readonly CONFIG=/etc/hostsigma/config.yaml
readonly UNIT=/etc/systemd/system/hostsigma.service
readonly STATE=/var/lib/private/hostsigma
readonly PROBATION_SECONDS=5

usage() {
  cat <<'END'
Install, upgrade or remove the hostsigma service. Safe to repeat.

usage: install.sh [--wheels DIR] [--python PYTHON] [--listen HOST:PORT] [--models | --no-models]
       install.sh --remove [--purge]

  --wheels DIR        install from a folder of wheels, with no network (default: from this checkout)
  --python PYTHON     Python 3.14 or later, outside any home folder (default: python3)
  --listen HOST:PORT  override the config's address; '' leaves it to the config again
  --models            also install scikit-learn, which the model rules need
  --remove            stop and remove the service, keeping its config and what it has learned
  --purge             with --remove: delete those too

An upgrade keeps the last --python, --listen and --models unless they are given again.
END
}

fail() {
  echo "install.sh: $1" >&2
  exit "${2:-1}"
}

parse_arguments() {
  while (($#)); do
    case $1 in
    --wheels=* | --python=* | --listen=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" && continue ;;
    --wheels | --python | --listen)
      (($# > 1)) || fail "$1 needs a value" 2
      printf -v "${1#--}" %s "$2"
      shift
      ;;
    --models) extras='[models]' ;;
    --no-models) extras= ;;
    --remove) remove=yes ;;
    --purge) purge=yes ;;
    -h | --help) usage && exit ;;
    *) fail "unknown option $1; see --help" 2 ;;
    esac
    shift
  done
  [[ $remove || ! $purge ]] || fail "--purge needs --remove" 2
  [[ ! ${listen-} || $listen =~ ^[][[:alnum:].:_-]*:[0-9]+$ ]] || fail "--listen needs HOST:PORT, not $listen" 2
}

remove_service() {
  if [[ -e $UNIT ]]; then
    systemctl disable --quiet --now hostsigma
    systemctl reset-failed hostsigma 2>/dev/null || true
  fi
  systemctl disable --quiet --now hostsigma-fleet 2>/dev/null || true
  [[ $(readlink $COMMAND) != "$CURRENT"/* ]] || rm $COMMAND
  rm -rf $UNIT $PREFIX
  [[ ! $purge ]] || rm -rf "${CONFIG%/*}" $UNIT.d $STATE /var/lib/hostsigma
  systemctl daemon-reload
}

# Builds the wheels or takes the user's, and notes in the file `choices` what makes this release differ from others.
prepare_release() {
  local last_python=python3 last_listen='' last_extras=''
  # shellcheck source=/dev/null
  [[ ! $previous ]] || source "$previous/choices"
  python=${python-$last_python} listen=${listen-$last_listen} extras=${extras-$last_extras}
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))' ||
    fail "$python is not Python 3.14 or later; choose one with --python"
  python=$(command -v "$python")
  python=$(realpath --no-symlinks "$python")
  # Through a link, a Python that was built for another folder cannot find its library.
  "$(realpath "$python")" -m venv "$release" || fail "$python cannot make a virtual environment; install its venv package"

  if [[ ! $wheels ]]; then
    local checkout
    checkout=$(dirname "$(dirname "$(realpath "$0")")")
    [[ -f $checkout/pyproject.toml ]] || fail "$checkout is no checkout of hostsigma; use --wheels"
    wheels=$release/wheels
    "$release/bin/pip" wheel --quiet --no-input --wheel-dir "$wheels" "$checkout$extras" ||
      fail "cannot build the wheels; without a network, use --wheels"
  fi
  compgen -G "$wheels/hostsigma-*.whl" >/dev/null || fail "$wheels holds no wheel of hostsigma"
  {
    printf 'last_python=%q last_listen=%q last_extras=%q\n' "$python" "$listen" "$extras"
    echo "# $("$python" --version), wheels $(cat "$wheels"/*.whl | sha256sum)"
  } >"$release/choices"
}

fill_release() {
  "$release/bin/pip" --isolated --disable-pip-version-check install --quiet --no-index --find-links "$wheels" \
    "hostsigma$extras" || fail "cannot install hostsigma$extras from $wheels"
  rm -rf "$release/wheels"
  "$release/bin/hostsigma" example unit >"$release/hostsigma.service"
  echo "HOSTSIGMA_ARGUMENTS=${listen:+--listen $listen}" >"$release/environment"
}

# Whatever can be found out while the old version still runs.
check_release() {
  "$release/bin/python" -c 'import numpy' ||
    fail "numpy does not run on this CPU; from 2.4 it needs x86-64-v2, so use Python 3.14, which gets an earlier one"
  local unprivileged=(systemd-run --quiet --wait --collect --property DynamicUser=yes)
  "${unprivileged[@]}" "$release/bin/hostsigma" --version ||
    fail "a service without root cannot run $python; choose one outside /root and /home with --python"
  "${unprivileged[@]}" test -r $CONFIG || fail "$CONFIG must be readable by all"
  "$release/bin/hostsigma" check-config --quiet $CONFIG || fail "this version does not accept $CONFIG"
}

write_config_if_absent() {
  [[ -e $CONFIG ]] || install -D -m 644 /dev/stdin $CONFIG <<'END'
# Every key is optional, and `hostsigma example config` lists them all.
# After a change: systemctl reload hostsigma
END
}

activate() {
  ln -sfn "$1" $CURRENT.new && mv -T $CURRENT.new $CURRENT &&
    install -D -m 644 "$1/hostsigma.service" $UNIT &&
    mkdir -p "${COMMAND%/*}" && ln -sfn $CURRENT/bin/hostsigma $COMMAND &&
    systemctl daemon-reload && systemctl enable --quiet --now hostsigma
}

switch_to_release() {
  is_switching=yes
  [[ ! -e $UNIT ]] || systemctl stop hostsigma
  # The old version could not read state that the new one wrote before it failed.
  [[ ! -d $STATE ]] || { cp -a $STATE "$release/state.part" && mv "$release/state.part" "$release/state"; }
  local started pid
  started=$(date +%s)
  if activate "$release" && pid=$(main_pid) && sleep $PROBATION_SECONDS && [[ $pid != 0 && $(main_pid) == "$pid" ]]; then
    rm -rf "$release/state"
    is_switching='' previous=$release
    # Where the fleet's service is set up too, it runs from the release that is about to be deleted.
    systemctl try-restart hostsigma-fleet 2>/dev/null || true
  else
    journalctl --unit hostsigma --since "@$started" --lines 20 --output cat --no-pager >&2
    fail "the service did not start and stay up"
  fi
}

main_pid() { systemctl show --property MainPID --value hostsigma; }

# Runs at every exit, so that an interrupt is undone like a failure.
clean_up() {
  set +e
  if [[ ! $previous ]]; then
    remove_service
    return
  fi
  if [[ $is_switching ]]; then
    systemctl stop hostsigma
    [[ ! -d $release/state ]] || cp -a "$release/state/." $STATE
    activate "$previous" && echo "install.sh: the previous version is running again" >&2
  fi
  find $PREFIX -maxdepth 1 -name 'release.*' ! -samefile "$previous" -exec rm -rf {} +
}

unset python listen extras
wheels='' remove='' purge='' is_switching='' previous=''
parse_arguments "$@"
((EUID == 0)) || fail "needs root"
[[ -d /run/systemd/system ]] || fail "systemd is not running on this host"
exec 9>/run/hostsigma-install.lock
flock 9

if [[ $remove ]]; then
  remove_service
  [[ $purge ]] && echo "removed, with config and state" || echo "removed; $CONFIG and /var/lib/hostsigma are kept"
  exit
fi

[[ ! -e $UNIT || -e $CURRENT ]] || fail "$UNIT exists, and this script did not install it; --remove deletes it"
[[ ! -e $CURRENT ]] || previous=$(realpath $CURRENT)
mkdir -p $PREFIX
release=$(mktemp -d $PREFIX/release.XXXXXX)
chmod 755 "$release"
trap clean_up EXIT

prepare_release
write_config_if_absent
if [[ $previous ]] && cmp -s "$previous/choices" "$release/choices"; then
  activate "$previous"
  echo "unchanged: $($COMMAND --version) is running"
else
  fill_release
  check_release
  switch_to_release
  echo "installed: $($COMMAND --version) is running"
fi
