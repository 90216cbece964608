"""The runner on the robot, which needs neither JAX nor MuJoCo; and a simulated robot for it."""
