ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
# Debian drops a version once it is superseded, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends binutils \
    && rm -rf /var/lib/apt/lists/*
COPY locks/image.txt /tmp/image.txt
# Wheels only, so that nothing needs a compiler. Their debugging symbols are never read.
# botocore describes some 400 AWS services, and only Bedrock and those that sign in are kept.
RUN python -m venv --without-pip /opt/promptci \
    && pip --python /opt/promptci/bin/python install --no-cache-dir --no-compile --no-deps \
        --require-hashes --only-binary :all: --requirement /tmp/image.txt \
    && find /opt/promptci/lib -name '*.so' -exec strip --strip-unneeded {} + \
    && find /opt/promptci/lib/python3.*/site-packages/botocore/data -mindepth 1 -maxdepth 1 -type d \
        ! -name 'bedrock*' ! -name sts ! -name 'sso*' ! -name signin -exec rm -r {} + \
    && python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/promptci/lib
COPY pyproject.toml README.md LICENSE /tmp/source/
COPY promptci /tmp/source/promptci
# Unchecked bytecode is used without a look at the source file's date.
RUN pip --python /opt/promptci/bin/python install --no-cache-dir --no-compile --no-deps /tmp/source \
    && python -m compileall -q -j 0 --invalidation-mode unchecked-hash /opt/promptci/lib/python3.*/site-packages/promptci

FROM ${BASE_IMAGE}
# Installing git would bring in Perl, which is larger than git. So it is unpacked beside the libraries that it needs,
# less its servers and its mail client. Scanners for vulnerabilities find its version in status.d.
# hadolint ignore=DL4006
RUN apt-get update \
    && apt-get download git \
    && apt-get satisfy --yes --no-install-recommends \
        "$(dpkg-deb --field git_*.deb Depends | tr , '\n' | grep -v -e perl -e git-man | paste -s -d ,)" \
    && dpkg-deb --fsys-tarfile git_*.deb | tar --extract --directory / --keep-directory-symlink \
        --exclude=scalar --exclude=git-shell --exclude=git-daemon --exclude=git-imap-send --exclude='git-http-*' \
        --exclude=gitweb --exclude=locale --exclude=perl5 --exclude=contrib --exclude='*.gz' \
    && ln --force /usr/bin/git /usr/lib/git-core/git \
    && mkdir -p /var/lib/dpkg/status.d \
    && dpkg-deb --field git_*.deb > /var/lib/dpkg/status.d/git \
    && rm -rf git_*.deb /var/lib/apt/lists/* /var/cache/apt/*.bin /var/cache/apt/archives/*.deb \
    && python -m compileall -q -j 0 -x '/(test|tests|site-packages|idlelib|tkinter)/' /usr/local/lib/python3.*
COPY --from=build /opt/promptci /opt/promptci
COPY entrypoint.py /opt/promptci/entrypoint.py
ENV PATH=/opt/promptci/bin:$PATH
WORKDIR /work
# No USER: GitHub's workspace is open only to root. Isolated mode keeps the checkout off the import path.
ENTRYPOINT ["/opt/promptci/bin/python", "-I", "-u", "/opt/promptci/entrypoint.py"]
