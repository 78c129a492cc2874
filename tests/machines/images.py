"""Builds the shipped recipes with rootless Podman. Run it within `isolation --online`, for the packages.

    python -m tests.machines.images gateway|workspace

No registry is asked for an image: plain Debian with Python stands in for each recipe's base.
"""

import shutil
import sys

from tests.machines.isolation import MACHINES, SCRATCH, USER, run
from tests.machines.servers import DEPLOY, podman_import

_TRUSTED = "/etc/ssl/certs/ca-certificates.crt"


def build(name):
    recipe = DEPLOY.parent / "Dockerfile" if name == "gateway" else DEPLOY / "workspace.Dockerfile"
    base = next(line.split()[1] for line in recipe.read_text().splitlines() if line.startswith("FROM "))
    variables = ("ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "ENV PIP_CERT=/run/trusted.crt")
    podman_import(MACHINES / "base.tar", f"docker.io/library/{base}", *variables)
    context = SCRATCH / "context"  # Podman's user may be unable to read the checkout.
    shutil.copytree(
        DEPLOY.parent, context, ignore=shutil.ignore_patterns(".venv", ".git", "build", ".*cache")
    )
    options = ["--pull-never", "--format=docker", f"--volume={_TRUSTED}:/run/trusted.crt:ro", f"--tag={name}"]
    run("podman", "build", *options, f"--file={context / recipe.relative_to(DEPLOY.parent)}", context)
    if name == "gateway":
        run("podman", "tag", name, "sidegate")
        shutil.copy(MACHINES / "kubernetes/bin/kubectl", deploy := context / "deploy")
        run(
            "podman",
            "build",
            *options[:2],
            "--tag=with-kubectl",
            f"--file={deploy}/gateway.Dockerfile",
            deploy,
        )
    saving = (
        ["save", "--multi-image-archive", name, "with-kubectl"]
        if name == "gateway"
        else ["export", run("podman", "create", name, "true")]
    )
    run("podman", *saving, f"--output={SCRATCH / USER}/image.tar")
    shutil.copyfile(SCRATCH / USER / "image.tar", draft := MACHINES / f"{name}.part")
    draft.rename(MACHINES / f"{name}.tar")


if __name__ == "__main__":
    build(sys.argv[1])
