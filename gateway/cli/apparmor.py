"""Says how to make bubblewrap work, above all where Ubuntu's AppArmor stops it."""

# AppArmor lets bubblewrap make its namespaces, and then denies the first thing that it does in them.
_SIGNS = ("Failed RTM_NEWADDR", "Failed RTM_NEWLINK", "setting up uid map: Permission denied")
_CURE = (
    "Ubuntu's AppArmor stops bubblewrap until its profile is loaded. Run: "
    "sudo apt install apparmor-profiles"
    " && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/"
    " && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
_OTHERWISE = "Install bubblewrap and allow user namespaces, or set sandbox to false and approve each command"


def sandbox_fix(problem: str) -> str:
    """`problem` is the text of `Sandbox.problem`, which quotes bubblewrap."""
    return _CURE if any(sign in problem for sign in _SIGNS) else _OTHERWISE
