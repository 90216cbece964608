"""A MuJoCo Go2 that speaks the robot's protocol on loopback. The runner never imports this."""

import gc
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import Array

from envs.robots import load_robot
from envs.settings import override
from envs.simulator import SimState, Simulator
from envs.world import Draw, World
from envs.worlds import load_world
from rma.config import SimulatedRobotConfig
from rma.deploy import go2, link, wire
from rma.deploy.loop import Clock
from rma.terminal import say

PERIOD = 0.005
_STEP = 0.0025
_SILENCE = 1.0  # Seconds without a command, after which the runner is taken to have gone.
FAULTS: dict[str, dict[str, Any]] = {
    "tilt": {"imu_state.quaternion": [0.9, 0.436, 0, 0]},
    "joint-limit": {"motor_state.q": [1.3, 0.8, -1.5] * 4},
    "warm": {"motor_state.temperature": [40] * 8 + [72, 40, 40, 78]},
    "hot": {"motor_state.temperature": [40, 82]},
    "heat": {"motor_state.temperature": [40, 95]},
    "low-battery": {"bms_state.soc": 15},
    "battery": {"bms_state.soc": 5},
    "battery-alarm": {"bms_state.status": go2.BATTERY_ALARM},
    "motor-off": {"motor_state.mode": [1] * 11 + [0]},
    "motor-error": {"motor_state.reserve": [0, 500, 1, 500]},
    "motor-timeout": {"bit_flag": 0x84},
    "mcu-timeout": {"bit_flag": 0x44},
    "battery-timeout": {"bit_flag": 0x14},
    "board-current": {"bit_flag": 0x06},
    "command-timeout": {"bit_flag": 0x05},
    "remote-timeout": {"bit_flag": 0x24},
    "remote-blip": {"wireless_remote": [0] * 40},  # In one message a second.
    "nan": {"imu_state.gyroscope": [0, np.nan, 0]},
    "remote": {"wireless_remote": [0] * 40},
    "stop": {"wireless_remote": [0x55, 0x51, 0, go2.B >> 8]},
}


@dataclass(frozen=True)
class Simulated:
    seconds: float
    commands: int
    bad_commands: int
    """With a wrong header or CRC. They are ignored."""
    damping_at_the_end: int
    """So many of the last commands were damping."""
    seconds_to_damping: float | None
    """From the fault."""
    highest: float
    distance: float
    final_height: float

    def __str__(self) -> str:
        return (
            f"the SIMULATED robot ran for {self.seconds:.1f} s, obeyed {self.commands:,} commands, "
            f"stood {self.highest:.2f} m high and walked {self.distance:.1f} m"
        )


class Body:
    """The physics, behind the motors' own position loops."""

    def __init__(self, world: World, hung: bool, seed: int) -> None:
        robot = load_robot("go2")
        ones = {"kp": Draw((1, 1)), "kd": Draw((1, 1))}
        dt = min(world.physics_dt, _STEP)
        world = replace(world, factors=ones | world.factors, physics_dt=dt)
        simulator, key = Simulator(robot, world, "mujoco", PERIOD, hung=hung), jax.random.key(seed)
        drawn = simulator.world.draw(key, 1)

        def step(state: SimState, motors: Array) -> SimState:
            target, kp, kd = motors[:, None]
            gains = {"kp": drawn["kp"] * kp / robot.kp, "kd": drawn["kd"] * kd / robot.kd}
            own = jax.random.fold_in(key, state.steps[0])
            return simulator.step(own, state._replace(drawn=drawn | gains), target)

        qpos = jax.numpy.array([[0, 0, 0.13, 1, 0, 0, 0, *go2.CROUCH]])
        qpos = simulator.ground.set_down(qpos, world.in_force(drawn, 0 * qpos[:, 0], robot))
        self._step = jax.jit(step)
        self.state = jax.jit(simulator.start)(key, qpos, np.zeros((1, 18)), qpos[:, 7:], drawn)
        for _ in range(2):  # The first of them changes the state's types, and compiles again.
            self.advance(np.array(go2.DAMPING))

    def advance(self, motors: np.ndarray) -> dict[str, Any]:
        """Under (3, 12) targets, kp and kd. Gives the fields of its next state message."""
        self.state = self._step(self.state, motors.astype(np.float32))
        sensors = self.state.sensors
        return {
            "head": [0xFE, 0xEF],
            "sn": go2.SIMULATED,
            "imu_state.quaternion": sensors["quat"],
            "imu_state.gyroscope": sensors["gyro"],
            "imu_state.accelerometer": sensors["accel"],
            "bit_flag": 0x04,
            "motor_state.mode": [1] * 12,
            "motor_state.q": sensors["joint_pos"],
            "motor_state.dq": sensors["joint_vel"],
            "motor_state.tau_est": self.state.torque,
            "motor_state.temperature": [35] * 12,
            "bms_state.soc": 90,
            "wireless_remote": [0x55, 0x51],
        }


def read_command(message: bytes) -> np.ndarray | None:
    """(3, 12) targets, kp and kd that give the torque asked for. None if it is not to be obeyed."""
    got = wire.decode("LowCmd", message)
    if (
        got["head"].tobytes() != b"\xfe\xef"
        or wire.encode("LowCmd", got)[-4:] != got["crc"].tobytes()
    ):
        return None
    on, q, dq, tau, kp, kd = (
        got[f"motor_cmd.{name}"][:12].astype(float)
        for name in ("mode", "q", "dq", "tau", "kp", "kd")
    )
    pull, kp = kp * q + kd * dq + tau, np.where(kp * on > 0, kp, 1e-6)
    return np.nan_to_num([(on > 0) * pull / kp, kp, (on > 0) * kd])


def simulate_robot(
    world: str | Path = "nominal", config: SimulatedRobotConfig = SimulatedRobotConfig()
) -> Simulated:
    """It runs until time is up, or until a runner has come and gone."""
    config, where = override(config, {}, "simulate-robot"), load_world(world)
    given = {name: getattr(config, name) for name in ("payload", "friction")}
    fixed = {name: Draw((value, value)) for name, value in given.items() if value is not None}
    body = Body(replace(where, factors=where.factors | fixed), config.hung, config.seed)
    motors, vendor = np.array(go2.DAMPING), "normal" if config.vendor_active else ""
    obeyed, bad, path, began = list[tuple[float, bool]](), 0, [], np.inf
    clock = Clock(config.slowdown)
    gc.freeze()
    with link.Link(None, config.domain) as dds:
        publish, commands = dds.sender(link.STATE), dds.receiver(link.COMMAND)
        respond, requests = dds.sender(link.RESPONSE), dds.receiver(link.REQUEST, most=16)
        send_command = dds.sender(link.COMMAND)
        say(f"a SIMULATED Go2 is listening on loopback, DDS domain {config.domain}")
        due = clock.now()
        for row in range(1, round(config.seconds / PERIOD) + 1):
            time = row * PERIOD
            fault = config.fault if time >= began + config.fault_after else None
            vendor = "normal" if fault == "vendor" else vendor
            for request in requests():
                vendor = "" if request.header.identity.api_id == link.RELEASE_MODE else vendor
                respond(_response(request, vendor))
            for message in commands():
                if (asked := read_command(message)) is None:
                    bad += 1
                    continue
                motors, damping = asked, bool(asked[1].max() < 1e-3 < asked[2].min())
                obeyed.append((time, damping))
                began = began if damping else min(began, time)
            fields: dict[str, Any] = body.advance(motors) | {"tick": round(1000 * time)}
            if config.operator:  # Start and A by turns, which is all that a file of trials needs.
                button = (go2.START, 0, go2.A, 0)[int(time / 0.15) % 4]
                fields["wireless_remote"] += [button & 0xFF, button >> 8]
            if config.other_publisher or fault == "publisher":
                send_command(go2.write_command(go2.DAMPING))
            if fault == "remote-blip" and row % round(1 / PERIOD):
                fault = None
            if not obeyed:
                fields["bit_flag"] |= 0x01  # The command timeout.
            if fault != "stale":
                publish(wire.encode("LowState", fields | FAULTS.get(fault or "", {})))
            if row % 20 == 0:
                path.append(np.asarray(body.state.physics.qpos)[0, :3])
            if obeyed and time > obeyed[-1][0] + _SILENCE:
                break
            clock.wait_until(due := max(due + PERIOD, clock.now() - 4 * PERIOD))
    gc.unfreeze()
    struck, places = began + config.fault_after, np.array(path or [np.zeros(3)], float)
    damped = [at - struck for at, damping in obeyed if damping and config.fault and at >= struck]
    return Simulated(
        seconds=time,
        commands=len(obeyed),
        bad_commands=bad,
        damping_at_the_end=int(np.cumprod([damping for _, damping in reversed(obeyed)]).sum()),
        seconds_to_damping=damped[0] if damped else None,
        highest=places[:, 2].max(),
        distance=np.linalg.norm(np.diff(places[::5, :2], axis=0), axis=1).sum(),
        final_height=places[-1, 2],
    )


def _response(request: Any, vendor: str) -> Any:
    kinds, identity = link.types(), request.header.identity
    code = 0 if identity.api_id in (link.CHECK_MODE, link.RELEASE_MODE) else 3203
    header = kinds["ResponseHeader"](identity, kinds["ResponseStatus"](code))
    return kinds["Response"](header, json.dumps({"name": vendor, "form": "0"}), b"")
