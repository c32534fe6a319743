"""Turns pydantic's errors into short messages that name the field and never echo its value."""

from typing import Any

from pydantic import ValidationError

MOST_PROBLEMS = 10


def list_problems(error: ValidationError) -> list[dict[str, Any]]:
    return [
        {
            # Names in angle brackets are the tags of a union, which mean nothing to the sender.
            "loc": [_short(part) for part in problem["loc"] if not str(part).startswith("<as ")],
            "msg": problem["msg"].removeprefix("Value error, "),
            "type": problem["type"],
        }
        for problem in error.errors(include_input=False, include_url=False)[:MOST_PROBLEMS]
    ]


def describe_problems(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in list_problems(error)
    )


def _short(part: str | int) -> str | int:
    return part[:100] if isinstance(part, str) else part
