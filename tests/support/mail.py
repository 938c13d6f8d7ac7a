"""An SMTP server on loopback."""

from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@contextmanager
def receiving_mail(port):
    """Gives the list to which messages are added."""
    server = Controller(Mailbox(), "127.0.0.1", port, ready_timeout=120)
    server.start()
    try:
        yield server.handler
    finally:
        server.stop()
