"""Lets the search benchmark drive Optuna's TPE, a line of JSON at a time.

{"seed": N, "levels": [3, 4]} starts a study, and {"value": V, "over": X} tells
the last trial's objective and by how much it broke the limit. Each is answered
with the next trial's levels.
"""

import json
import sys
import warnings

import optuna


def main() -> None:
    warnings.simplefilter("ignore")
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, trial, levels = None, None, []
    for line in sys.stdin:
        message = json.loads(line)
        if "seed" in message:
            sampler = optuna.samplers.TPESampler(
                seed=message["seed"], multivariate=True, constraints_func=lambda done: [done.user_attrs["over"]]
            )
            study, levels = optuna.create_study(sampler=sampler), message["levels"]
        elif study is not None and trial is not None:
            trial.set_user_attr("over", message["over"])
            study.tell(trial, message["value"])
        assert study is not None, "the first line must start a study"
        trial = study.ask()
        chosen = [trial.suggest_categorical(str(setting), range(count)) for setting, count in enumerate(levels)]
        print(json.dumps(chosen), flush=True)


if __name__ == "__main__":
    main()
