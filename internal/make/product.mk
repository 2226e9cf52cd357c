EXAMPLE      = docs/examples/product
PYTHON_TOOLS = ruff==0.17.8 mypy==2.5.0
PYTHON_ENV   = $(CACHE)/python-$(subst ==,-,$(subst $() ,-,$(PYTHON_TOOLS)))

.PHONY: lint-examples example-tools python-tools

python-tools: $(PYTHON_ENV)/bin/mypy

lint: lint-examples

lint-examples: $(PYTHON_ENV)/bin/mypy example-tools ## Lint and type-check the example product
	$(PYTHON_ENV)/bin/ruff check --no-cache --target-version py38 --line-length 120 --select E,F,W,B,I,UP,ANN $(EXAMPLE)
	$(PYTHON_ENV)/bin/ruff format --no-cache --line-length 120 --check $(EXAMPLE)
	$(PYTHON_ENV)/bin/mypy --strict --cache-dir $(PYTHON_ENV)/cache $(EXAMPLE)
	gcc -fanalyzer -Wall -Wextra -Werror -c -o /dev/null $(EXAMPLE)/marks.c

$(PYTHON_ENV)/bin/mypy:
	$(if $(shell python3 -c 'import ensurepip' 2>/dev/null && echo yes),,$(call apt,python3-venv))
	python3 -m venv $(PYTHON_ENV)
	$(PYTHON_ENV)/bin/pip install --quiet --disable-pip-version-check $(PYTHON_TOOLS)

# The tests against real llama.cpp run the example.
test-llama: example-tools

example-tools:
	$(if $(and $(shell command -v python3),$(shell command -v gcc)),,$(call apt,python3 gcc libc6-dev))
