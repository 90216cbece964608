"""The time of a policy step, and of the runner's tick around it: a state's bytes to a command's.

python benchmarks/policy_step.py policy.onnx
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from rma.deploy import go2, wire
from rma.deploy.policy import Policy
from rma.deploy.recorder import Recorder
from rma.deploy.runner import TICK, Mode, Runner
from rma.deploy.trials import Entry, Trial


def main(file):
    policy = Policy(file)
    fields = {
        "motor_state.mode": [1] * 12,
        "motor_state.q": policy.metadata.home,
        "motor_state.tau_est": [0, 0, 5] * 4,  # Its legs carry its weight.
        "imu_state.quaternion": 1,
        "bms_state.soc": 90,
    }
    message, period = wire.encode("LowState", fields), policy.metadata.control_dt
    trial, seconds = Trial("walk", Entry("walk"), ((60, 0.5, 0, 0),)), []
    steps, step = [], policy.step

    def timed_step(state, **inputs):
        began, outputs = time.perf_counter(), step(state, **inputs)
        steps.append(time.perf_counter() - began)
        return outputs

    policy.step = timed_step
    with tempfile.TemporaryDirectory() as folder:
        recorder = Recorder(Path(folder))
        runner = Runner(policy, [trial], recorder, "free", needs_remote=False, simulated=True)
        while runner.mode != Mode.TRIAL:
            runner.tick(go2.read_state(message), 0, 0, go2.START | go2.A)
        while runner.mode == Mode.TRIAL:
            began = time.perf_counter()
            go2.write_command(runner.tick(go2.read_state(message), 0, 0))
            seconds.append(time.perf_counter() - began)
            time.sleep(TICK / 5)  # The recorder writes between ticks.
        recorder.close()
    every = round(period / TICK)
    for name, times in (("policy step", steps), ("whole tick", seconds[every - 1 :: every])):
        median, slow = np.quantile(times, [0.5, 0.99])
        print(
            f"{name}: median {1e3 * median:.2f} ms, 99th percentile {1e3 * slow:.2f} ms, "
            f"which is {slow / period:.3f} of the control period"
        )


if __name__ == "__main__":
    main(sys.argv[1]) if sys.argv[1:] else sys.exit(__doc__)
