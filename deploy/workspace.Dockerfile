# An image for `container` and `kubernetes` machines, with Python, Node and a C compiler.
# Add your own toolchains under /usr, which is what commands see.
FROM debian:stable-slim
# Sidegate needs the first line of packages. The rest is for the projects.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bash bubblewrap ca-certificates git python3 ripgrep \
        build-essential curl git-lfs jq less nodejs npm patch pkg-config procps \
        python-is-python3 python3-dev python3-pip python3-venv unzip xz-utils zip \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --home-dir /sidegate sidegate \
    && install --directory --mode 1777 /sidegate
ENV LANG=C.UTF-8
USER 1000
