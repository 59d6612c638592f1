# Publishes the image, then tags a commit whose action.yml names it. The branch keeps `image: Dockerfile`.
name: Release

on:
  workflow_dispatch:

permissions: {}

concurrency:
  group: release

jobs:
  release:
    if: github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write # to push the tags
      packages: write # to push the image
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: make test test-container
      - run: tools/release
        env:
          GH_TOKEN: ${{ github.token }}
