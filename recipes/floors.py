"""Prints each dependency in pyproject.toml, extras included, pinned to the oldest version that it admits."""

import re
import sys
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parent.parent / "pyproject.toml"


def pinned_to_floor(requirement: str) -> str:
    if not (found := re.fullmatch(r"([\w.-]+)>=([\w.]+)(,<[\w.]+)?", requirement)):
        sys.exit(f"{PYPROJECT.name}: write {requirement!r} as name>=floor or name>=floor,<limit")
    return f"{found[1]}=={found[2]}"


def main() -> None:
    project = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    for name in ("dev", "llama-cpp", "vllm"):  # tools; and the engines, which `make test-engines` has at their floors
        del extras[name]
    for requirements in (project["dependencies"], *extras.values()):
        print(*map(pinned_to_floor, requirements), sep="\n")


if __name__ == "__main__":
    main()
