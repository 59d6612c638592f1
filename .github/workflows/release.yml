# Publishes the image, then tags a commit whose action.yml names it. The branch keeps `image: Dockerfile`.
name: Release

on:
  workflow_dispatch:

permissions: {}

concurrency:
  group: release

jobs:
  arm:
    name: the image on ARM
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: make test-container

  release:
    needs: arm
    if: github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # to push the tags
      packages: write # to push the image
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: make test test-container
      - uses: docker/setup-qemu-action@v3
        with:
          cache-image: false
      - uses: docker/setup-buildx-action@v3
        with:
          cache-binary: false
      - run: tools/release
        env:
          GH_TOKEN: ${{ github.token }}
