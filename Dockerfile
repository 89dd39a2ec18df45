# Two images:
#   docker build --target operator -t REGISTRY/clawflow:0.1.0 .
#   docker build --target runner --build-arg AGENTS="claude codex" -t REGISTRY/clawflow-runner:0.1.0 .
ARG BASE_IMAGE=python:3.11-slim-bookworm

# A stage of its own, so that only a change of dependencies installs them again.
FROM ${BASE_IMAGE} AS requirements
COPY pyproject.toml /
RUN python3 -c 'import tomllib; print(*tomllib.load(open("/pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' >/requirements.txt

FROM ${BASE_IMAGE} AS libraries
ENV LANG=C.UTF-8
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git git-lfs openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1000 --user-group --home-dir /tmp clawflow
COPY --from=requirements /requirements.txt /source/
COPY requirements.lock /source/
# The base image has no bytecode for the standard library, and a read-only pod could not keep any.
RUN python3 -m venv /opt/clawflow \
 && /opt/clawflow/bin/pip install --quiet --no-cache-dir -r /source/requirements.txt -c /source/requirements.lock \
 && python3 -m compileall -q -x '/(test|tests|site-packages)/' "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && ln -s /opt/clawflow/bin/clawflow /usr/local/bin/

FROM libraries AS package
COPY pyproject.toml README.md LICENSE /source/
COPY operator /source/operator
RUN /opt/clawflow/bin/pip install --quiet --no-cache-dir --no-deps --prefix /package /source

# The operator, and each Run's publisher.
FROM libraries AS operator
COPY --from=package /package /opt/clawflow
USER 1000:1000
ENTRYPOINT ["tini", "--"]
CMD ["clawflow", "operator"]

# Where agents and scripts run. To add your own tools, build an image FROM this one.
FROM libraries AS runner
RUN apt-get update \
 && apt-get install -y --no-install-recommends curl procps ripgrep tmux \
 && rm -rf /var/lib/apt/lists/*
COPY operator/clawflow/toolchain.py /source/
RUN cd /source && export CLAWFLOW_CACHE=/opt/node \
 && node=$(/opt/clawflow/bin/python -c 'import toolchain; print(toolchain.program("node").parent)') \
 && ln -s "$node/node" "$node/npm" "$node/npx" /usr/local/bin/ \
 && rm -rf /opt/node/conda/pkgs /opt/node/conda/repodata
# Any of the kinds in agents.lock, or "" for none.
ARG AGENTS="claude codex"
COPY agents.lock /source/
RUN set -e; export NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt; \
    for kind in $AGENTS; do \
      set -- $(grep "^$kind " /source/agents.lock); \
      case $2 in \
        npm) npm install --prefix "/opt/agents/$kind" --cache /tmp/npm --no-audit --no-fund "$3@$4"; \
             ln -s "/opt/agents/$kind/node_modules/.bin/$kind" /usr/local/bin/ ;; \
        pypi) python3 -m venv "/opt/agents/$kind"; \
              "/opt/agents/$kind/bin/pip" install --quiet --no-cache-dir "$3==$4"; \
              ln -s "/opt/agents/$kind/bin/$kind" /usr/local/bin/ ;; \
        *) echo "AGENTS: agents.lock has no kind '$kind'" >&2; exit 1 ;; \
      esac; \
    done; rm -rf /tmp/npm
COPY --from=package /package /opt/clawflow
USER 1000:1000
ENTRYPOINT ["tini", "--"]
CMD ["/opt/clawflow/bin/python", "-m", "clawflow.runner", "--help"]
