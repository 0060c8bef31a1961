# `make test` needs only Python 3.10 or later with venv. It installs the rest into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

# rclpy's wheels are for x86-64 Linux alone, and would shadow a ROS that is sourced.
ifeq ($(shell uname -sm)$(ROS_DISTRO),Linux x86_64)
EXTRAS ?= all
else
EXTRAS ?= test
VENV_FLAGS = $(if $(ROS_DISTRO),--system-site-packages)
endif

export ORT_DISABLE_TELEMETRY = 1

.PHONY: test lint format install

test: install
	$(BIN)/python -m pytest $(ARGS)

lint: install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

install: $(VENV)/installed

$(VENV)/installed: setup.py requirements.txt
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	touch $(VENV)/COLCON_IGNORE
	$(BIN)/python -m pip install --quiet --editable '.[$(EXTRAS)]'
	touch $@
