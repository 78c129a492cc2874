"""Says how to make bubblewrap work, above all where Ubuntu's AppArmor stops it."""

import os

# AppArmor lets bubblewrap make its namespaces, and then denies the first thing that it does in them.
_SIGNS = ("Failed RTM_NEWADDR", "Failed RTM_NEWLINK", "setting up uid map: Permission denied")
_CURE = (
    "Ubuntu's AppArmor stops bubblewrap until its profile is loaded. Run: "
    "sudo apt install apparmor-profiles"
    " && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/"
    " && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
_OTHERWISE = "Install bubblewrap and allow user namespaces, or set sandbox to false and approve each command"
_IN_POD = "Sidegate's own pod allows no sandbox. Give each workspace a `machine`, or approve each command"
_IN_CONTAINER = {
    "/run/.containerenv": "Start Sidegate's container with: --security-opt 'unmask=/proc/*'",
    "/.dockerenv": "Start Sidegate's container with: --security-opt apparmor=unconfined"
    " --security-opt systempaths=unconfined --security-opt seccomp=core/workspace/far/seccomp.json"
    " (a file in Sidegate's source)",
}


def sandbox_fix(problem: str, *, here: bool = True) -> str:
    """Returns advice on making the sandbox work.

    `problem` is the text of `Sandbox.problem`, which quotes bubblewrap on this machine or another.
    """
    cure = _CURE if any(sign in problem for sign in _SIGNS) else ""
    if here and "bwrap:" in problem and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _IN_POD
    if here and "bwrap:" in problem and (mark := next(filter(os.path.exists, _IN_CONTAINER), None)):
        return _IN_CONTAINER[mark] + (cure and f". If that is not enough, then outside the container: {cure}")
    return cure or _OTHERWISE
