# The gateway's image, with kubectl added. First build the project's Dockerfile with the tag `sidegate`.
# Put a kubectl that is within one minor version of your cluster in this folder.
FROM sidegate
COPY --chmod=755 kubectl /usr/local/bin/kubectl
