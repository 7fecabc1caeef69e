# TensorFlow has no build for Python 3.15 yet.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
CONDA ?= micromamba
BIN := .venv/bin
INSTALLED := .venv/.installed
# The tests parse the pipelines as these Kubeflow releases would. tests/kubeflow_schemas.py has the same list.
SCHEMAS := .venv/kubeflow/2.15.0 .venv/kubeflow/2.17.3
READY := $(INSTALLED) $(SCHEMAS)

BASE ?= docker.io/library/python:3.14-slim-bookworm

.PHONY: demo test test-long test-fast test-image test-airflow test-cluster lint lock

demo: $(READY)
	$(BIN)/python examples/cancer.py amber-runs/cancer.csv
	$(BIN)/amber run amber-runs/cancer.csv --target diagnosis

test: $(READY)
	$(BIN)/pytest -q -n 2

# Simulated weeks, repeated kills, large tables and whole pipelines.
test-long: $(READY)
	$(BIN)/pytest -q -n 2 -m 'long and not airflow and not cluster'

# Without the tests that take seconds or need a server.
test-fast: $(READY)
	$(BIN)/pytest -q -n 2 -m 'not slow and not long and not service and not image and not airflow and not cluster'

# Needs buildah. BASE is any Debian image whose python3 is 3.14, with its venv module.
test-image: $(READY)
	AMBER_BASE=$(BASE) $(BIN)/pytest -q -m image

test-airflow: $(READY) .venv/airflow/bin/airflow
	AIRFLOW_PYTHON=$(abspath .venv/airflow/bin/python) $(BIN)/pytest -q -m airflow

# Real servers on loopback: S3, the Kubernetes control plane, MLflow and Airflow. For Linux on x86-64.
test-cluster: $(READY) .venv/airflow/bin/airflow .venv/cluster/bin/weed
	AIRFLOW_PYTHON=$(abspath .venv/airflow/bin/python) $(BIN)/pytest -q -m 'cluster or airflow'

.venv/cluster/bin/weed:
	@command -v $(CONDA) >/dev/null || { echo "Install micromamba, or name another client: make CONDA=conda ..."; exit 1; }
	$(CONDA) create --yes --quiet --prefix $(abspath .venv/cluster) --override-channels --channel conda-forge \
	    etcd kubernetes-server=1.34 seaweedfs=4.18

# Airflow's requirements clash with ours, so it has its own environment.
.venv/airflow/bin/airflow:
	$(PYTHON) -m venv .venv/airflow
	.venv/airflow/bin/pip install --quiet apache-airflow-core==3.4.1 apache-airflow-providers-cncf-kubernetes==12.1.0

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Needs uv. It pins the latest release of each library. Run it after changing the requirements in setup.cfg.
lock:
	uv pip compile setup.cfg --extra pipelines --extra gpu --extra dev --universal --fork-strategy fewest --python-version $(PYTHON_VERSION) --upgrade --no-header --no-annotate -q -o constraints.txt

# Each release has a folder of its own, beside the installed one.
$(SCHEMAS): .venv/kubeflow/%: | $(INSTALLED)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --target $@ kfp-pipeline-spec==$* kfp-kubernetes==$*

$(INSTALLED): setup.cfg constraints.txt .python-version
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "AMBER needs Python 3.14: make PYTHON=/path/to/python3.14 ...")'
	$(PYTHON) -m venv --clear .venv
	@echo "Installing the pinned dependencies. The first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[pipelines,dev]'
	touch $@
