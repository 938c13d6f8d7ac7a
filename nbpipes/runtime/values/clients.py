"""Clients of services, which hold settings and sockets but no state of the service."""

from importlib import import_module
from typing import Any

from .kinds import REOPEN, Reduction, Unstorable


def reduce_aws_client(client: Any) -> Reduction:
    """Keys are stored only if the notebook gave them. Otherwise each task finds its own."""
    meta, credentials = client.meta, client._get_credentials()
    options = {"region_name": meta.region_name, "verify": client._endpoint.http_session._verify}
    if not meta.endpoint_url.endswith(".amazonaws.com"):
        options["endpoint_url"] = meta.endpoint_url
    if credentials and credentials.method == "explicit":
        names = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
        options |= zip(names, credentials.get_frozen_credentials(), strict=False)
    elif credentials and credentials.method not in ("env", "iam-role", "container-role"):
        raise Unstorable("it is a client whose AWS profile cannot be read back", REOPEN)
    return _open_aws_client, (meta.service_model.service_name, meta.config, options)


def _open_aws_client(service: str, config: Any, options: dict[str, Any]) -> Any:
    return import_module("boto3").client(service, config=config, **options)


def reduce_https_handler(handler: Any) -> Reduction | None:
    """From Python 3.12 it holds a TLS context, which is made anew if it is the usual one."""

    def trust(context: Any) -> object:
        rules = context.verify_mode, context.check_hostname, context.minimum_version
        return rules, context.get_ca_certs(binary_form=True)

    own, usual = handler._context, type(handler)()._context
    if own is None or usual is None or trust(own) != trust(usual):
        return None
    return type(handler), (), {k: v for k, v in vars(handler).items() if k != "_context"}
