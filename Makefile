# `make help` lists the targets. Set a variable like so: make teacher RUN=runs/mine ENGINE=mjx

PYTHON ?= python3
RUN    ?= runs/quickstart
ENGINE ?= auto
SEED   ?= 0
LOGS   ?= runs/logs/orl-go2/walk-a runs/logs/orl-go2/walk-b
SCALE  ?= cpu
RECIPE ?= modified
PAPER  := paper$(if $(filter-out modified,$(RECIPE)),-$(RECIPE))
STUDY  ?= $(PAPER)
# These targets take the shipped Go2, unless RUN is given.
POLICY := $(if $(filter file,$(origin RUN)),go2,$(RUN))
OWN_LOGS := $(if $(filter file,$(origin LOGS)),,$(LOGS))

BIN       := .venv/bin
INSTALLED := .venv/.installed
WARP      := .venv/warp-1.20.0
PYTEST    := $(BIN)/pytest -n 2 --dist worksteal
TRAINING  := --run "$(RUN)" --engine $(ENGINE) --seed $(SEED)
RUN_STUDY  = @$(BIN)/rma study experiments/$(1).toml --scale $(SCALE) $(JOBS) \
	$(if $(filter-out 0,$(MISSING)),--missing) $(if $(STALE),--stale $(STALE)) \
	$(if $(SEEDS),--seeds $(SEEDS)) $(if $(DIMS),--dims $(DIMS)) $(if $(ARMS),--arms $(ARMS)) \
	$(if $(OWN_LOGS),--logs $(OWN_LOGS)) \
	$(if $(LAYOUT),--layout "$(LAYOUT)")

.PHONY: quickstart help install teacher student eval logs eval-logs shipped paper ablate-latent \
	randomisation methods perception manipulation publish-results real2sim eval-hardware bench bench-logs bench-unilab \
	gpu-check test test-all test-warp check lock

quickstart: $(INSTALLED) ## The default: teacher, student, real logs, evaluation and the report
	@$(BIN)/python experiments/quickstart.py $(TRAINING)

help: ## This list
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile
	@echo "Variables: RUN, ENGINE (auto, mjx, warp, mujoco), SEED, LOGS, LAYOUT, PYTHON"
	@echo "For eval-hardware: TRIALS, INTERFACE, STAGE, RELEASE=1. For real2sim: OUT, ROUNDS, STAND_INS"
	@echo "For teacher and student: STEPS"
	@echo "For studies: SCALE (smoke, cpu, full), SEEDS, DIMS, ARMS, MISSING=1,"
	@echo "  STALE (retrain, reuse), STUDY, JOBS='--jobs.on local'; for paper, RECIPE (clock, published)"

install: $(INSTALLED) ## Create .venv with the locked versions

teacher: $(INSTALLED) ## Phase 1: train RUN's teacher, or resume it
	@$(BIN)/python experiments/teacher.py $(TRAINING) $(if $(STEPS),--steps $(STEPS))

student: $(INSTALLED) ## Phase 2: train RUN's student, or resume it
	@$(BIN)/python experiments/student.py $(TRAINING) $(if $(STEPS),--steps $(STEPS))

eval: $(INSTALLED) ## Score RUN in simulation and write its report
	@$(BIN)/python experiments/evaluate.py $(TRAINING)

logs: $(INSTALLED) ## Fetch the public logs of a real Go2
	@$(BIN)/rma logs fetch

eval-logs: $(INSTALLED) $(if $(filter file,$(origin LOGS)),logs) ## Phase 3: replay RUN's student over LOGS
	@$(BIN)/python experiments/evaluate_logs.py --run "$(RUN)" $(if $(LAYOUT),--layout "$(LAYOUT)") --logs $(LOGS)

real2sim: $(INSTALLED) ## Calibrate and retrain RUN: a round on LOGS, or on simulated stand-ins
	@$(BIN)/rma real2sim "$(POLICY)" --engine $(ENGINE) --seed $(SEED) $(if $(OUT),--out "$(OUT)") \
		$(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(LAYOUT),--layout "$(LAYOUT)") \
		$(if $(OWN_LOGS),--logs $(OWN_LOGS),--stand-ins $(or $(STAND_INS),stand-in-a stand-in-b))

eval-hardware: $(INSTALLED) ## Export RUN, check it, run its trials, report the gap. Simulated without INTERFACE
	@$(BIN)/rma eval-hardware "$(POLICY)" $(if $(TRIALS),--trials "$(TRIALS)") \
		$(if $(filter command line,$(origin INTERFACE)),--interface "$(INTERFACE)") \
		$(if $(filter command line,$(origin STAGE)),--stage "$(STAGE)") \
		$(if $(filter command line,$(origin RELEASE)),$(if $(filter-out 0,$(RELEASE)),--release))

shipped: $(INSTALLED) ## Train the shipped ROBOT (go2, a1, go1) again, into runs/ROBOT-again
	@$(BIN)/python experiments/shipped.py $(if $(ROBOT),--robot $(ROBOT))

paper: $(INSTALLED) ## Study: the paper's Table II and figures, and the same world with our gait clock
	$(if $(filter modified clock published,$(RECIPE)),,$(error RECIPE is modified, clock or published))
	$(call RUN_STUDY,$(PAPER))
	$(if $(filter paper,$(PAPER)$(ARMS)$(OWN_LOGS)),$(call RUN_STUDY,paper-clock))

ablate-latent: $(INSTALLED) ## Study: the size of z, what it carries, and the inputs that it needs
	$(call RUN_STUDY,latent)

randomisation: $(INSTALLED) ## Study: what too little and too much randomisation cost
	$(call RUN_STUDY,randomisation)

publish-results: $(INSTALLED) ## Merge STUDY's rows so far into experiments/results/, and rewrite docs/results.md
	@$(BIN)/python experiments/publish_results.py --scale $(SCALE) \
		--study experiments/$(STUDY:ablate-%=%).toml

methods: $(INSTALLED) ## Study: RMA against domain randomisation, and the later methods
	$(call RUN_STUDY,methods)

perception: $(INSTALLED) ## Study: students on stairs with a clean, a faulty and a covered depth camera
	$(call RUN_STUDY,perception)

manipulation: $(INSTALLED) ## Study: RMA against domain randomisation, for an arm that carries a box
	$(call RUN_STUDY,manipulation)

bench: $(INSTALLED) ## Speed of training and of the MJX task, beside MuJoCo Playground's
	@$(BIN)/rma bench

bench-logs: $(INSTALLED) ## Time and memory of evaluating 6 and 60 minutes of 500 Hz data
	@$(BIN)/python benchmarks/long_logs.py

bench-unilab: $(INSTALLED) ## Speed and time to the same tracking error, beside UniLab, which it installs apart
	@$(BIN)/python benchmarks/against_unilab.py

gpu-check: $(INSTALLED) ## Time, train and score on a GPU in 8 minutes, for the docs. SCALE=smoke tries it on a CPU
	@$(BIN)/python benchmarks/gpu_check.py $(if $(filter smoke,$(SCALE)),--smoke) $(if $(OUT),--out "$(OUT)")

test: $(INSTALLED) ## The quick tests
	$(PYTEST) -m "not slow"

test-all: test ## The quick tests, then whole studies, several hosts, the browser, DDS and long runs
	$(PYTEST) -m slow

test-warp: $(INSTALLED) $(WARP) ## The tests of --engine warp, with a copy of Warp that only they see
	PYTHONPATH=$(abspath $(WARP)) $(BIN)/pytest $(or $(TESTS),tests/envs/test_warp.py)

check: $(INSTALLED) ## Lint, format check and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Orbax is held below 0.11.37, the newest that the ONNX converter jax2onnx accepts, so that stored
# checkpoints never have to be read by an older Orbax than wrote them. Warp is left out:
# Playground asks for it but runs without, and MJX would spend seconds importing it in every script.
lock: ## Rewrite requirements.lock from setup.cfg; needs uv
	echo 'orbax-checkpoint<0.11.37' | uv pip compile setup.cfg --extra all --constraint - --universal \
		--fork-strategy fewest --python-version 3.11 --no-header --no-annotate -q \
		--no-emit-package warp-lang -o requirements.lock

$(INSTALLED): requirements.lock setup.cfg
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"rma needs Python 3.11 or newer; name one with: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-deps --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@

# The version that the locked MJX asks for.
$(WARP): | $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --target $@ warp-lang==$(subst .venv/warp-,,$@)
