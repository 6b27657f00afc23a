"""Where notices go. A URL holds secrets, so a channel is only ever named by its place and kind."""

import hashlib
import logging
import re
from collections import Counter
from urllib.parse import unquote

import apprise
from apprise.attachment.memory import AttachMemory
from apprise.utils.parse import parse_urls

from armwise.errors import InputError
from armwise.render.text import plain
from armwise_service.notices.notice import Notice
from armwise_service.settings import variable

_SEND_SECONDS = 60
# Apprise's own 4 s would take a slow server for a failed one, and send to it again and again.
_REPLY_SECONDS = 30
_SHORTEST_SECRET = 4
_ASSET = apprise.AppriseAsset(app_id="Armwise", app_desc="Armwise", image_url_mask="")


class NotDeliveredError(Exception):
    """The message says why, and holds no part of the channel's URL."""


class Channel:
    """One URL of ARMWISE_NOTIFY."""

    def __init__(self, name: str, id: str, url: str, service: apprise.NotifyBase) -> None:
        self.name, self.id = name, id
        self._apprise = apprise.Apprise(service, asset=_ASSET)
        service.socket_read_timeout = max(service.socket_read_timeout, _REPLY_SECONDS)
        self._takes_files = service.attachment_support
        parts = {part for form in (url, unquote(url)) for part in re.split("[/:@?&=]", form)[1:]}
        secrets = sorted((p for p in parts if len(p) >= _SHORTEST_SECRET), key=len, reverse=True)
        self._secrets = re.compile("|".join(map(re.escape, [url, *secrets])), re.IGNORECASE)

    def send(self, notice: Notice, console_url: str) -> None:
        """Deliver a notice, or raise NotDeliveredError."""
        lines = [*map(plain, notice.lines), console_url + notice.path, f"Id: {plain(notice.id)}"]
        files = [
            AttachMemory(content, name, "text/html") for name, content in notice.attachments.items()
        ]
        result = self._apprise.notify(
            title=plain(notice.title),
            body="\n\n".join(lines),
            notify_type=notice.severity,
            body_format=apprise.NotifyFormat.TEXT,
            attach=files if files and self._takes_files else None,
            timeout=_SEND_SECONDS,
        )
        if not result:
            said = " ".join(entry.message for entry in result.logs()) or "it gave no reason"
            raise NotDeliveredError(plain(self._secrets.sub("…", said)))


def open_channels(urls: str) -> tuple[list[Channel], list[InputError]]:
    """The channels of some Apprise URLs, and an error for each URL that is none."""
    # Apprise's own messages quote parts of URLs.
    own_log = logging.getLogger(apprise.LOGGER_NAME)
    own_log.propagate = False
    own_log.addHandler(logging.NullHandler())
    channels, errors, seen = [], [], Counter[str]()
    for number, url in enumerate(parse_urls(urls) or [urls], 1):
        service = apprise.Apprise.instantiate(url, asset=_ASSET)
        if not service:
            errors.append(
                InputError(
                    f"URL number {number} of {variable('notify')} is none that Apprise can use: "
                    "write it like mailtos://USER:PASSWORD@HOST?to=ADDRESS or jsons://HOST/PATH"
                )
            )
            continue
        # The id outlasts a new password, and a new order of the URLs.
        masked = service.url(privacy=True).partition("?")[0]
        seen[masked] += 1
        id = hashlib.sha256(f"{masked} {seen[masked]}".encode()).hexdigest()[:8]
        channels.append(Channel(f"number {number} ({service.service_name})", id, url, service))
    return channels, errors
