# `lint-workflows` needs actionlint, or micromamba to install it. `test-openapi` needs npm.
ACTIONLINT := $(or $(shell command -v actionlint),$(abspath $(VENV))/actionlint/bin/actionlint)
GITLAB_EXAMPLE := examples/workflows/gitlab-ci.yml
WORKFLOWS := $(filter-out $(GITLAB_EXAMPLE),$(wildcard examples/workflows/*.yml .github/workflows/*.yml))
OPENAPI := $(VENV)/octokit-openapi-24.0.0.json

.PHONY: lint-workflows test-openapi

# actionlint checks inputs and outputs only against a local action, so each workflow is shown it as `./`.
lint-workflows: $(READY) $(ACTIONLINT)
	$(BIN)/check-jsonschema --builtin-schema vendor.github-actions action.yml native/action.yml
	$(BIN)/check-jsonschema --builtin-schema vendor.github-workflows $(WORKFLOWS)
	$(BIN)/check-jsonschema --builtin-schema vendor.gitlab-ci $(GITLAB_EXAMPLE)
	$(BIN)/zizmor --quiet --offline --config .github/zizmor.yml action.yml native/action.yml $(WORKFLOWS)
	for file in $(WORKFLOWS); do \
		sed -E 's|uses: OWNER/promptci/?(native)?@v1|uses: ./\1|' $$file | $(ACTIONLINT) -stdin-filename $$file - || exit 1; \
	done

$(abspath $(VENV))/actionlint/bin/actionlint:
	micromamba create --quiet --yes --prefix $(abspath $(VENV))/actionlint --channel conda-forge actionlint=1.7.12

test-openapi: $(READY) $(OPENAPI)
	OPENAPI_DESCRIPTION=$(OPENAPI) $(BIN)/pytest -q -m node tests/github

# The package unpacks to 400 MB, of which one file is needed.
$(OPENAPI): | $(READY)
	npm pack --silent --pack-destination $(VENV) @octokit/openapi@24.0.0
	tar -xzOf $(@:.json=.tgz) package/generated/api.github.com.json > $@.part
	rm $(@:.json=.tgz)
	mv $@.part $@
