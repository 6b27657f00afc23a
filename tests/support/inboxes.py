"""A real SMTP server and a webhook, both on loopback, and the notices that reach them."""

import email
import email.policy
import re
import threading
from contextlib import contextmanager

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.recommenders import FakeRecommender
from tests.support.service import free_port

PASSWORD, TOKEN = "mail-password-7f3a", "hook-token-91c2"


def id_in(text):
    return re.search(r"Id: ([^\s<]+)", text)[1]


class Mailbox:
    def __init__(self):
        self.port, self.messages = free_port(), []
        self.url = (
            f"mailto://armwise:{PASSWORD}@127.0.0.1:{self.port}"
            "?from=armwise@example.com&to=team@example.com"
        )

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.messages.append(
            email.message_from_bytes(envelope.content, policy=email.policy.default)
        )
        return "250 OK"

    @property
    def ids(self):
        return [id_in(one.get_body(("plain",)).get_content()) for one in self.messages]

    @contextmanager
    def open(self):
        def check(server, session, envelope, mechanism, login):
            return AuthResult(success=login.password == PASSWORD.encode(), handled=False)

        options = {
            "authenticator": check,
            "auth_require_tls": False,
            "server_hostname": "localhost",
        }
        controller = Controller(self, hostname="127.0.0.1", port=self.port, **options)
        controller.start()
        try:
            yield self
        finally:
            controller.stop()


class Webhook(FakeRecommender):
    """While `answering` is clear it takes a notice and keeps its sender waiting."""

    def __init__(self):
        super().__init__(self._take)
        self.status, self.answering, self.taken = 200, threading.Event(), []
        self.answering.set()
        self.url = f"json://127.0.0.1:{self.server_port}/{TOKEN}"

    def _take(self, handler):
        if (status := self.status) == 200:
            self.taken.append(handler.seen.body)
        self.answering.wait(60)
        handler.reply({}, status)

    @property
    def ids(self):
        return [id_in(body["message"]) for body in self.taken]
