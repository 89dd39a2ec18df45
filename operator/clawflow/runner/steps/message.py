"""The `message` task: sends text to an Apprise URL or through an OpenClaw channel.

A Flow's `notify` sends with the same `send_to_url`.
"""

import asyncio
import logging

from clawflow.api.reasons import Reason
from clawflow.api.tasks import MessageTask
from clawflow.runner.agents import channels
from clawflow.runner.attempt import Attempt, Result, TaskFailure
from clawflow.runner.setting_up import visitor
from clawflow.runner.values import Scope, render_text
from clawflow.runner.values.web import render_url


async def run(attempt: Attempt[MessageTask]) -> Result:
    task, scope = attempt.task, attempt.scope
    text = render_text(task.message, scope)
    if not task.media:
        await _send(attempt, text, [])
    elif "://" in (media := render_text(task.media, scope)):
        await _send(attempt, text, [render_url(task.media, scope)])
    else:
        await attempt.run.ready()
        async with attempt.run.workspace.script(visitor(attempt), queued=attempt.queued) as checkout:
            file = checkout.path / media
            if not file.is_file():
                raise TaskFailure(Reason.MESSAGE_FAILED, f"media: there is no file `{media}` in the checkout")
            await _send(attempt, text, [str(file)])
    return Result()


async def _send(attempt: Attempt[MessageTask], text: str, media: list[str]) -> None:
    task, scope = attempt.task, attempt.scope
    if not (text.strip() or media):
        raise TaskFailure(
            Reason.MESSAGE_FAILED, "the message is empty; use `when` to send it only if it has text"
        )
    if task.url:
        await send_to_url(task.url, scope, text, media=media)
        return
    channel, target, account = (
        render_text(field or "", scope) for field in (task.channel, task.target, task.account)
    )
    await channels.send(
        attempt, channel=channel, target=target, text=text, account=account or None, media=media
    )


async def send_to_url(
    url: str, scope: Scope, text: str, *, title: str = "", media: list[str] | None = None
) -> None:
    """Send `text` as it is to the Apprise URL that the template `url` gives. Raises TaskFailure."""
    await asyncio.to_thread(_notify, render_url(url, scope), text, title, media or None)


def _notify(url: str, text: str, title: str, media: list[str] | None) -> None:
    import apprise

    # The rest of the URL is a credential, so messages give only its scheme.
    service = f"{url.partition('://')[0][:20]}://" if "://" in url else "that"
    plugin = apprise.Apprise.instantiate(url)
    if plugin is None:
        raise TaskFailure(
            Reason.MESSAGE_FAILED,
            f"url: Apprise cannot use {service} address. Write one such as slack://…, tgram://… or "
            "mailto://…; for a plain webhook, jsons://host/path or an `http` task",
        )
    if "overflow=" not in url:
        plugin.overflow_mode = apprise.OverflowMode.SPLIT  # else a chat refuses a long report
    complaints: list[str] = []
    if not apprise.Apprise(plugin).notify(
        text,
        title,
        body_format=apprise.NotifyFormat.TEXT,
        attach=media,
        log_callback=lambda entry, _: complaints.append(entry.message),
        log_level=logging.WARNING,
    ):
        why = " ".join(complaints) or "no reason was given"
        raise TaskFailure(Reason.MESSAGE_FAILED, f"the message to {service} was not sent: {why}")
