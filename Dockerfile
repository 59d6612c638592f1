ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
COPY locks/image.txt /tmp/image.txt
# Wheels only, so that nothing needs a compiler.
RUN python -m venv --without-pip /opt/promptci \
    && pip --python /opt/promptci/bin/python install --no-cache-dir --no-compile --no-deps \
        --require-hashes --only-binary :all: --requirement /tmp/image.txt
COPY pyproject.toml README.md LICENSE /tmp/source/
COPY promptci /tmp/source/promptci
# Unchecked bytecode is used without a look at the source file's date.
RUN pip --python /opt/promptci/bin/python install --no-cache-dir --no-compile --no-deps /tmp/source \
    && python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/promptci/lib

FROM ${BASE_IMAGE}
# Debian drops a version once it is superseded, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git \
        -o 'DPkg::Options::=--path-exclude=/usr/share/doc/*' -o 'DPkg::Options::=--path-include=/usr/share/doc/*/copyright' \
        -o 'DPkg::Options::=--path-exclude=/usr/share/locale/*' -o 'DPkg::Options::=--path-exclude=/usr/share/man/*' \
    && rm -rf /var/lib/apt/lists/* \
    && python -m compileall -q -j 0 -x '/(test|tests|site-packages|idlelib|tkinter)/' /usr/local/lib/python3.*
COPY --from=build /opt/promptci /opt/promptci
COPY entrypoint.py /opt/promptci/entrypoint.py
ENV PATH=/opt/promptci/bin:$PATH
WORKDIR /work
# No USER: GitHub's workspace is open only to root. Isolated mode keeps the checkout off the import path.
ENTRYPOINT ["/opt/promptci/bin/python", "-I", "-u", "/opt/promptci/entrypoint.py"]
