"""What the Flex Template's launcher runs, with every parameter as `--name=value`."""

import runpy
import sys

SWITCHES = ("--shuffle", "--overwrite", "--force")


def flags_of(arguments: list[str]) -> list[str]:
    # The launcher only describes the job; the service starts it after this process has ended.
    flags = ["--no-wait"]
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if name in SWITCHES and value in ("true", "false"):
            flags += [name] if value == "true" else []
        elif value or not equals:
            flags.append(argument)
    return flags


if __name__ == "__main__":
    sys.argv[1:] = flags_of(sys.argv[1:])
    runpy.run_module("recordmill.pipelines.convert", run_name="__main__")
