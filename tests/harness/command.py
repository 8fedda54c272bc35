"""Runs `partita` against the daemon."""

import json
import subprocess


def strict_json(text):
    """Python would take NaN and Infinity, which are not JSON."""

    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


class Command:
    def __init__(self, daemon, container):
        self.prefix = [daemon.bin_dir / "partita", "-a", daemon.address, "-c", container]

    def start(self, *words, **options):
        """Gives the finished process."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        return subprocess.run([*self.prefix, *map(str, words)], timeout=120, **options)

    def __call__(self, *words, status=0, stdin=None):
        """Gives what it printed: on standard error, if it is meant to fail."""
        result = self.start(*words, input=stdin)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stderr if status else result.stdout

    def json(self, *words, status=0):
        result = self.start(*words, "--json")
        assert result.returncode == status, result.stdout + result.stderr
        return strict_json(result.stdout)
