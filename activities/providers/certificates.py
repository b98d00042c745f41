"""Reads the certificates of a private authority."""

import re
import ssl
from pathlib import Path

from council.inputs.decoding import decode_text
from council.schemas.errors import CouncilError

_MOST_BYTES = 8 * 1024 * 1024
_PEM = re.compile(r"-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", re.DOTALL)
_DER = (b"\x30\x81", b"\x30\x82")  # as Windows exports a .cer by default


def trusting(file: str) -> ssl.SSLContext:
    """A context that trusts the certificates in `file`, and no others."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # companies hand out intermediates
    try:
        with Path(file).open("rb") as opened:
            data = opened.read(_MOST_BYTES)
        context.load_verify_locations(cadata=data if data.startswith(_DER) else _pem(data))
    except (ssl.SSLError, ValueError, TypeError, CouncilError):
        why = "holds no certificate, or a damaged one"
    except OSError as error:
        why = f"cannot be read ({error.strerror})"
    else:
        return context
    hint = "Give `council provider add --ca-file` your authority's certificate, as PEM or DER."
    raise CouncilError("BAD_CONFIG", f"The CA file {file} {why}.", hint)


def _pem(data: bytes) -> str:
    """Bundles hold comments in any language, and a pasted certificate may be indented."""
    bodies = ("\n".join(body.split()) for body in _PEM.findall(decode_text(data, "The CA file")))
    return "".join(f"-----BEGIN CERTIFICATE-----\n{b}\n-----END CERTIFICATE-----\n" for b in bodies)
