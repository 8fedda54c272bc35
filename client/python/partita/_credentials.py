"""How a client proves who it is, and checks the daemon."""

import codecs
import dataclasses
import os
import re
from pathlib import Path

import grpc

from ._errors import InvalidArgumentError

File = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class Credentials:
    """A token and TLS settings. Any that is left out is taken from the environment.

    Attributes:
        token: By default $PARTITA_TOKEN.
        token_file: A file with the token, instead of `token`. By default $PARTITA_TOKEN_FILE.
        tls: Whether to use TLS, which any of the files below implies. By default $PARTITA_TLS.
        ca_file: The authorities to trust, as PEM. By default $PARTITA_TLS_CA, or else gRPC's.
        cert_file: The client's certificate for mutual TLS, as PEM. By default $PARTITA_TLS_CERT.
        key_file: That certificate's key. By default $PARTITA_TLS_KEY.
    """

    token: str | None = dataclasses.field(default=None, repr=False)
    token_file: File | None = None
    tls: bool = False
    ca_file: File | None = None
    cert_file: File | None = None
    key_file: File | None = None


def metadata_of(credentials: Credentials) -> tuple[tuple[str, str], ...]:
    token, file = credentials.token, credentials.token_file
    if not token and not file:
        token, file = os.environ.get("PARTITA_TOKEN"), os.environ.get("PARTITA_TOKEN_FILE")
    token = (token or (_read_text(file) if file else "")).strip()
    if not re.fullmatch("[!-~]*", token):
        raise InvalidArgumentError("a token must be one word of ASCII characters")
    return (("authorization", f"Bearer {token}"),) if token else ()


def transport_of(credentials: Credentials) -> grpc.ChannelCredentials | None:
    """Returns gRPC's TLS credentials, or None for a plaintext connection."""
    authorities = _read_pem(credentials.ca_file or os.environ.get("PARTITA_TLS_CA"))
    certificate = _read_pem(credentials.cert_file or os.environ.get("PARTITA_TLS_CERT"))
    key = _read_pem(credentials.key_file or os.environ.get("PARTITA_TLS_KEY"))
    if (certificate is None) != (key is None):
        raise InvalidArgumentError("mutual TLS needs both a certificate and its key")
    is_asked_for = os.environ.get("PARTITA_TLS", "").lower() not in ("", "0", "false")
    if credentials.tls or is_asked_for or authorities or certificate:
        return grpc.ssl_channel_credentials(authorities, key, certificate)
    return None


def _read_text(file: File) -> str:
    try:
        content = Path(file).read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"cannot read '{file}': {error.strerror}") from None
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    if not text.strip():
        raise InvalidArgumentError(f"'{file}' is empty")
    return "\n".join(text.splitlines()) + "\n"


def _read_pem(file: File | None) -> bytes | None:
    if not file:
        return None
    text = _read_text(file)
    if "-----BEGIN " not in text:
        raise InvalidArgumentError(f"'{file}' is not a PEM file")
    return text.encode()
