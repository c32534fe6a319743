PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
FOLDERS := bundle evaluation export ingest model service

.PHONY: install demo test lint typecheck image-check

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --disable-pip-version-check -c constraints.txt -e '.[cpu,demo,dev]'
	touch $@

demo: install
	$(BIN)/bipnet demo $(if $(PORT),--port $(PORT))

test: install
	$(BIN)/pytest $(TESTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy does not follow setuptools' package map, so it reads links laid out as the installed package.
typecheck: install
	rm -rf .typecheck
	mkdir -p .typecheck/bipnet
	ln -s $(addprefix ../../,$(wildcard bipnet/*.py) $(FOLDERS)) .typecheck/bipnet
	cd .typecheck && ../$(BIN)/mypy --config-file ../pyproject.toml --cache-dir ../.mypy_cache -p bipnet

image-check: install
	$(BIN)/pytest tests/deploy/images.py
