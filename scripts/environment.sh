# shellcheck shell=bash
# Shared by the other scripts, which source it from the repository's root.
# A copy of each manifest records what is installed, so that a second run starts at once.

find_python() {
  for python in ${PYTHON:-python3 python3.15 python3.14 python3.13 python3.12 python3.11}; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  echo "RoleMux needs Python 3.11 or newer on PATH." >&2
  return 1
}

# install_python VENV MANIFEST PIP_ARGUMENTS...
install_python() {
  local venv=$1 manifest=$2 python
  shift 2
  cmp -s "$manifest" "$venv/installed" && return
  python=$(find_python)
  "$python" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@"
  cp "$manifest" "$venv/installed"
}

# install_node FOLDER
install_node() {
  if ! command -v npm >/dev/null || ! command -v node >/dev/null; then
    echo "Node.js is not installed, so the programs of $1 cannot run." >&2
  elif ! cmp -s "$1/package.json" "$1/node_modules/.installed.json"; then
    (cd "$1" && npm install --no-package-lock --no-audit --no-fund --loglevel=error >&2)
    cp "$1/package.json" "$1/node_modules/.installed.json"
  fi
}

# Compiling every module would be most of pip's time. Python compiles the few that are imported, once.
install_venv() {
  unset PYTHONDONTWRITEBYTECODE
  install_python .venv pyproject.toml --no-compile --editable '.[dev]'
  export PATH="$PWD/.venv/bin:$PATH"
}

install_project() {
  install_node tests/vendor_clis &
  local node_install=$!
  install_venv
  wait "$node_install"
}

# On Linux the command gets a network that has only loopback, so that no agent can reach a real service.
exec_offline() {
  local flags loopback_up='
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))'
  for flags in -n -rn; do
    if unshare $flags python -c "$loopback_up" 2>/dev/null; then
      exec unshare $flags sh -c 'python -c "$0" && exec "$@"' "$loopback_up" "$@"
    fi
  done
  exec "$@"
}
