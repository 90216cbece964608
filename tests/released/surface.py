"""The public names, arguments and flags, a line each. To add a release's:

python -m tests.released.surface > tests/released/surface_vN.txt
"""

import dataclasses
import inspect

import rma
from rma.cli.commands import COMMANDS
from rma.cli.flags import flag_names


def surface():
    for name in rma.__all__:
        yield name
        if inspect.isfunction(value := getattr(rma, name)):
            for place, argument in enumerate(inspect.signature(value).parameters.values()):
                where = "by name" if argument.kind == argument.KEYWORD_ONLY else f"at {place}"
                yield f"{name}({argument.name}) {where}"
        elif dataclasses.is_dataclass(value):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(value))
    for name, command in COMMANDS.items():
        yield from (f"rma {name} {flag}" for flag in flag_names(command.unfilled([])))


if __name__ == "__main__":
    print("\n".join(surface()))
