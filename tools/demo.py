#!/usr/bin/env python3
"""Starts a daemon and trains examples/xor.pbtxt on it: demo.py [BIN_DIRECTORY]."""

import contextlib
import json
import os
import random
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
HIDDEN_UNITS = 8
STEPS = 200
INPUTS = [[0, 0], [0, 1], [1, 0], [1, 1]]
TARGETS = [[0], [1], [1], [0]]
VARIABLES = ["w1", "b1", "w2", "b2"]


@contextlib.contextmanager
def daemon(binary: Path) -> Iterator[str]:
    """Gives the address of a daemon whose state is thrown away afterwards."""
    with tempfile.TemporaryDirectory() as data:
        command = [str(binary), "--listen=127.0.0.1:0", f"--data_dir={data}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                for line in process.stderr or ():
                    print(line, end="")
                    if found := re.search(r"listening on (\S+)", line):
                        yield found[1]
                        return
                raise SystemExit("the daemon did not start")
            finally:
                process.terminate()


class Client:
    def __init__(self, binary: Path, address: str) -> None:
        self._command = [str(binary), "--address", address]

    def quietly(self, *words: object) -> str:
        command = [*self._command, *map(str, words)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def show(self, *words: object) -> str:
        print(f"\n$ partita {shlex.join(map(str, words))}")
        output = self.quietly(*words)
        print(output, end="")
        return output


def train(partita: Client) -> list[float]:
    """Returns the trained model's answers for INPUTS."""
    rng = random.Random(1)

    def weights(rows: int, columns: int) -> list[list[float]]:
        return [[round(rng.uniform(-1, 1), 2) for _ in range(columns)] for _ in range(rows)]

    partita.show("register", os.path.relpath(HERE.parent / "examples/xor.pbtxt"))
    values = [weights(2, HIDDEN_UNITS), [0.0] * HIDDEN_UNITS, weights(HIDDEN_UNITS, 1), [0.0]]
    for name, value in zip(VARIABLES, values, strict=True):
        partita.show("variables", "create", name, value)

    step = ["run", "xor_train", f"x={INPUTS}", f"y={TARGETS}", "rate=0.5"]
    step += [f"{name}={name}" for name in VARIABLES]
    partita.show(*step)
    for count in range(2, STEPS + 1):
        loss = partita.quietly(*step)
        if count % 40 == 0:
            print(f"... after {count} such calls, {loss}", end="")

    answer = partita.show("run", "xor_predict", INPUTS, *VARIABLES)
    return [row[0] for row in json.loads(answer.partition("=")[2])]


def main(binaries: Path) -> None:
    with daemon(binaries / "partitad") as address:
        answers = train(Client(binaries / "partita", address))
    if [[round(answer)] for answer in answers] != TARGETS:
        raise SystemExit("the model did not learn XOR")
    print("\nThe model has learned XOR. Its weights never left the server.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else HERE)
