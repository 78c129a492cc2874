FROM python:3.13-slim AS build
COPY . /src
RUN python -m venv /opt/sidegate && /opt/sidegate/bin/pip install --no-cache-dir /src

FROM python:3.13-slim
# git, its SSH client and ripgrep are for the agent; tini reaps the processes that its commands leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap git openssh-client ripgrep tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 sidegate \
    && install --directory --owner sidegate --group sidegate --mode 700 /data /config
COPY --from=build /opt/sidegate /opt/sidegate

USER sidegate
WORKDIR /home/sidegate
ENV PATH=/opt/sidegate/bin:$PATH \
    XDG_CONFIG_HOME=/config \
    SIDEGATE_DATA_DIR=/data \
    SIDEGATE_HTTP_LISTEN=127.0.0.1:9090
VOLUME ["/data", "/config"]
HEALTHCHECK --start-period=30s CMD ["python", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9090); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "sidegate"]
