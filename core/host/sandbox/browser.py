"""The sandbox's `screenshot` command, and the browser that it runs. All of this blocks."""

import glob
import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from core.host.git_layout import real_path
from core.host.sandbox.links import is_steerable, root_of

PROGRAMS = Path("/sandbox/bin")
_BROWSER = Path("/sandbox/browser")
_SCRIPT = b"""#!/bin/sh
case $1 in
    *://*) ;;
    *) echo "Usage: screenshot http://localhost:PORT [FILE.png] [WIDTHxHEIGHT]" >&2; exit 2 ;;
esac
file=$(realpath -m -- "${2:-/tmp/screenshot.png}")
for browser in "$(command -v chromium-headless-shell)" /sandbox/browser/*headless?shell \\
    /sandbox/browser/chrome ~/.cache/ms-playwright/chromium*/*/*headless?shell \\
    "$(command -v chromium)" "$(command -v chromium-browser)" ""; do
    [ -x "$browser" ] && break
done
if [ -z "$browser" ]; then
    echo "There is no browser. The operator can install Chromium, or Playwright's." >&2
    exit 127
fi
scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
# Chromium's own sandbox can't start inside this one. Without a proxy, its calls home ask nobody.
timeout 60 "$browser" --headless --no-sandbox --disable-gpu --hide-scrollbars --no-proxy-server \\
    --user-data-dir="$scratch" --window-size="$(echo "${3:-1280x800}" | tr x ,)" \\
    --virtual-time-budget=5000 --screenshot="$scratch/page.png" "$1" >"$scratch/log" 2>&1
if [ ! -s "$scratch/page.png" ] || grep -q "Page load failed" "$scratch/log"; then
    echo "No screenshot was taken:" >&2
    tail -n 3 "$scratch/log" >&2
    exit 1
fi
cp -- "$scratch/page.png" "$file" && echo "Saved $file. Show it with send_file."
"""


def mounts(store: Path, changeable: Sequence[Path]) -> dict[Path, list[str]]:
    """Returns the mounts that give commands a browser.

    Nothing is taken from the `changeable` folders, since a command could have put it there.
    """
    found = {PROGRAMS: ["--ro-bind", str(_programs(store))]}
    playwright = os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or os.path.expanduser("~/.cache/ms-playwright")
    patterns = [f"{glob.escape(playwright)}/chromium*/*/{name}" for name in ("*headless?shell", "chrome")]
    for pattern in (*patterns, "/opt/google/chrome/chrome"):
        for folder in (Path(each).parent for each in sorted(glob.glob(pattern), reverse=True)):
            if not (is_steerable(folder, changeable) or root_of(real_path(folder), changeable)):
                return found | {_BROWSER: ["--ro-bind", str(real_path(folder))]}
    return found


def _programs(store: Path) -> Path:
    folder = store / hashlib.sha256(_SCRIPT).hexdigest()[:16]
    if not (folder / "screenshot").exists():
        folder.mkdir(parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=store)
        with open(descriptor, "wb") as file:
            file.write(_SCRIPT)
        os.chmod(draft, 0o755)
        os.rename(draft, folder / "screenshot")
    return folder
