"""Errors that are the user's to fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """Bad input. Commands print the message, which names the cause and the remedy, without a traceback."""


def unknown(what: str, name: str, choices: Iterable[str]) -> UserError:
    options = list(choices)
    close = get_close_matches(name.lower(), options, n=1, cutoff=0.5)
    hint = f"Did you mean {close[0]}? " if close else ""
    listing = f"Choices: {', '.join(options)}." if len(options) <= 25 else "--help lists the keys."
    return UserError(f"Unknown {what} {name!r}. {hint}{listing}")
