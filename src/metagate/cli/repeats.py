"""Refuses an option that is given twice, where the parser would drop the first in silence."""

from collections import Counter
from typing import Any

from typer import Typer
from typer.core import TyperCommand

from metagate.core.errors import InputError


class _StrictCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, in_order = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(in_order).items():
            # A plain flag means the same however often it is given.
            is_plain_flag = getattr(option, "is_flag", False) and not option.secondary_opts
            if times > 1 and not (option.multiple or is_plain_flag):
                names = " or ".join([option.opts[0], *option.secondary_opts])
                raise InputError(
                    f"{names} is given {times} times, but `{ctx.info_name}` takes only one. "
                    "Keep one, or run the command once for each."
                )
        return super().parse_args(ctx, args)


def refuse_repeated_options(app: Typer) -> None:
    """For every command of `app`, and of its groups."""
    for command in app.registered_commands:
        command.cls = _StrictCommand
    for group in app.registered_groups:
        if group.typer_instance:
            refuse_repeated_options(group.typer_instance)
