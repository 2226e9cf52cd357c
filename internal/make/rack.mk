RACK_TOOLS = ansible-core==2.19.15 ansible-lint==26.11.0 duckdb==2.0.1
RACK_ENV   = $(CACHE)/rack-$(subst ==,-,$(subst $() ,-,$(RACK_TOOLS)))
PROMETHEUS = $(CACHE)/prometheus

.PHONY: test-rack lint-rack

test-rack: build $(RACK_ENV)/bin/ansible-lint $(PROMETHEUS) ## Test the examples with real Ansible, Prometheus and DuckDB
	$(call apt,openssh-server openssh-client)
	@test -d /run/sshd || $(SUDO) mkdir -p /run/sshd
	PATH="$(RACK_ENV)/bin:$(PROMETHEUS)/usr/bin:$$PATH" EDGESOAK_BINARY=$(abspath bin/edgesoak) \
		go test -count=1 -tags ssh,rack -run 'Rack|Prometheus|DuckDB' ./internal/e2e/ssh ./internal/e2e/monitoring

lint: lint-rack

# It lints a copy, since it leaves a cache beside what it reads.
lint-rack: $(RACK_ENV)/bin/ansible-lint ## Lint the Ansible role and playbook
	copy=$$(mktemp -d) && trap 'rm -rf $$copy' EXIT && cp -r docs/examples/rack/. $$copy && cd $$copy && \
		PATH="$(RACK_ENV)/bin:$$PATH" LC_ALL=C.UTF-8 ansible-lint --offline --nocolor --profile production rack.yml roles/edgesoak </dev/null

$(RACK_ENV)/bin/ansible-lint:
	$(if $(shell python3 -c 'import ensurepip' 2>/dev/null && echo yes),,$(call apt,python3-venv))
	python3 -m venv $(RACK_ENV)
	$(RACK_ENV)/bin/pip install --quiet --disable-pip-version-check $(RACK_TOOLS)

$(PROMETHEUS):
	$(call unpack,prometheus $$(apt-cache show promtool 2>/dev/null | sed -n 's/^Package: //p' | uniq))
