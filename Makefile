# `make demo` and `make test` need only Python 3.10 or later with venv. They install
# the rest into $(VENV).
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

# rclpy's wheels are for x86-64 Linux alone, and would shadow a ROS that is sourced.
ifeq ($(shell uname -sm)$(ROS_DISTRO),Linux x86_64)
EXTRAS ?= all
DEMO_EXTRAS = [ros]
else
EXTRAS ?= test
VENV_FLAGS = $(if $(ROS_DISTRO),--system-site-packages)
endif

export ORT_DISABLE_TELEMETRY = 1

.PHONY: demo quick test safety lint format install

demo: $(VENV)/runnable
	$(BIN)/python -m simreal_deploy.cli.main demo

TESTS ?= test

quick: install
	$(BIN)/python -m pytest --numprocesses auto -m 'not realtime and not slow' $(TESTS)

# Tests that depend on real time run one after another. The rest run beside them, at a lower
# priority. pytest's status 5 says that a lane had no tests.
test: install
ifdef ARGS
	$(BIN)/python -m pytest $(ARGS)
else
	nice -n 5 $(BIN)/python -m pytest -m 'not realtime' $(TESTS) >$(VENV)/tests.log 2>&1 & \
	trap "kill $$!" INT TERM; $(BIN)/python -m pytest -m realtime $(TESTS); live=$$?; \
	wait $$!; rest=$$?; cat $(VENV)/tests.log; \
	case "$$live $$rest" in "0 0" | "0 5" | "5 0") ;; *) exit 1 ;; esac
endif

# Coverage sees compiled functions only as plain Python, so their quick tests run that way too.
COVER = $(BIN)/coverage run --data-file $(VENV)/coverage --branch --source simreal_deploy/safety
PLAIN = $(patsubst %,test/safety/test_%.py,conduct limits monitors transients)

safety: install
	$(COVER) -m pytest --quiet test/safety
	NUMBA_DISABLE_JIT=1 $(COVER) --append -m pytest --quiet -m 'not slow' $(PLAIN)
	$(BIN)/coverage report --data-file $(VENV)/coverage --show-missing --fail-under 100
	$(BIN)/python test/mutate_safety.py --changed

lint: install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix --select I .
	$(BIN)/ruff format .

install: $(VENV)/installed

$(VENV)/COLCON_IGNORE:
	$(PYTHON) -m venv $(VENV_FLAGS) $(VENV)
	touch $@

$(VENV)/runnable: setup.py requirements.txt | $(VENV)/COLCON_IGNORE
	$(BIN)/python -m pip install --quiet --editable '.$(DEMO_EXTRAS)'
	touch $@

$(VENV)/installed: setup.py requirements.txt | $(VENV)/COLCON_IGNORE
	$(BIN)/python -m pip install --quiet --editable '.[$(EXTRAS)]'
	touch $@
