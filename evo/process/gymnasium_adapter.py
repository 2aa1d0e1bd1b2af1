"""Serves the Gymnasium environment of the first argument to Coppice. docs/environments.md has the protocol."""

import json
import os
import sys
from typing import Any

os.environ.setdefault("OMP_NUM_THREADS", "1")  # there is a process for each core

# Whatever an environment prints goes to the standard error, and so stays out of the protocol.
channel = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

try:
    import gymnasium
    import numpy as np
    from gymnasium import spaces
except ImportError as error:
    sys.exit(f"{sys.executable}: {error}. Install Gymnasium with: pip install gymnasium")

STEPS = 1000  # of an episode that has no limit of its own


def send(**message: Any) -> None:
    channel.write(json.dumps(message) + "\n")
    channel.flush()


def make() -> Any:
    try:
        return gymnasium.make(sys.argv[1], disable_env_checker=True)
    except gymnasium.error.Error as error:
        sys.exit(str(error))


def describe(space: Any) -> dict[str, Any]:
    if isinstance(space, spaces.Discrete):
        return {"choices": int(space.n)}
    if isinstance(space, spaces.Box) and space.is_bounded():
        return {"low": space.low.ravel().tolist(), "high": space.high.ravel().tolist()}
    sys.exit(f"the actions are {space}, want a Discrete or a bounded Box")


def main() -> None:
    envs = [make()]
    seen, acts, spec = envs[0].observation_space, envs[0].action_space, envs[0].spec
    steps = spec.max_episode_steps or STEPS
    send(name=spec.id, inputs=spaces.flatdim(seen), steps=steps, goal=spec.reward_threshold, **describe(acts))

    def flat(observation: Any) -> Any:
        return (np.ravel(observation) if isinstance(seen, spaces.Box) else np.asarray(spaces.flatten(seen, observation))).tolist()

    for line in sys.stdin:
        request = json.loads(line)
        if "reset" in request:
            envs += [make() for _ in request["reset"][len(envs) :]]
            send(observations=[flat(envs[i].reset(seed=number)[0]) for i, number in enumerate(request["reset"])])
            continue
        if isinstance(acts, spaces.Discrete):
            actions: Any = [int(acts.start) + choice for choice in request["actions"]]
        else:
            amounts = np.rint(request["actions"]) if np.issubdtype(acts.dtype, np.integer) else request["actions"]
            actions = np.array(amounts, acts.dtype).reshape(-1, *acts.shape)
        results = [envs[i].step(actions[k]) for k, i in enumerate(request["step"])]
        send(
            observations=[flat(r[0]) for r in results],
            rewards=[float(r[1]) for r in results],
            done=[bool(r[2] or r[3]) for r in results],
        )
    for env in envs:
        env.close()


main()
