PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet -c constraints.txt -e
STEM := $(BIN)/cortexmap extract --layers stem --force --json
SHELL := bash
.SHELLFLAGS := -o pipefail -ec

.PHONY: demo test lint docs check-wheel

demo: .venv/.installed
	mkdir -p demo
	$(STEM) -o demo/trained.h5 > demo/maps.jsonl
	$(STEM) -o demo/untrained.h5 --untrained >> demo/maps.jsonl
	$(BIN)/cortexmap simulate swindale -o demo/swindale.h5 --force --json >> demo/maps.jsonl
	$(BIN)/cortexmap analyze v1 demo/maps.jsonl | $(BIN)/cortexmap compare \
		| $(BIN)/cortexmap report -o demo/report.html --force
	@echo "Open demo/report.html in a browser."

test: .venv/.installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed-dev
	$(BIN)/python -m sphinx --quiet --fail-on-warning --fresh-env docs site

check-wheel: .venv/.installed
	bash .ci/check-wheel

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@ .venv/.installed
