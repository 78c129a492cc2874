#!/bin/sh
# Installs pinned copies of the real agents, and tests them with no network, home or environment.
# It needs bubblewrap, and Node 22 or later with npm. Arguments go to pytest, as in `-k codex`.
set -eu
here=$(dirname "$0")
agents=$(realpath -m "${AGENTS_DIR:-build/agents}")
mkdir -p "$agents/bin"
if ! cmp -s "$here/package.json" "$agents/installed.json"; then
    cp "$here/package.json" "$agents"
    npm install --prefix "$agents" --no-audit --no-fund
    cp "$here/package.json" "$agents/installed.json"
fi
ln -sf "$(node -p process.execPath)" "$agents/bin/node"
exec bwrap --dev-bind / / --unshare-net --die-with-parent --clearenv \
    --setenv PATH /usr/bin:/bin --setenv REAL_AGENTS "$agents" --setenv GITEA_DIR "${GITEA_DIR:-}" \
    .venv/bin/pytest "$here" "$@"
