# These need `chromium` on the PATH. Playwright only drives it, and downloads no browser.
.PHONY: test-browser comment-picture

test-browser: $(VENV)/.browser
	$(BIN)/pytest -q -m browser

comment-picture: $(VENV)/.browser
	$(BIN)/python tools/comment_picture.py $(RECORD) $(PICTURE) $(OPTIONS)

$(VENV)/.browser: $(READY) locks/browser.txt
	$(BIN)/pip install --quiet --require-hashes --no-deps -r locks/browser.txt
	touch $@
