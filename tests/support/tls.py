"""A proxy that ends TLS in front of a plain server, with certificates of its own."""

import asyncio
import ipaddress
import ssl
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

SERVER_NAME = "temporal.test"
_NAMES = [x509.DNSName(SERVER_NAME), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]


def write_certificates(folder):
    """ca.pem, and a .pem and a .key for `server` and for `client`."""
    now, pem = datetime.now(UTC), serialization.Encoding.PEM
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("ca", "server", "client")}
    names = {name: x509.Name.from_rfc4514_string(f"CN={name}") for name in keys}
    issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(keys["ca"].public_key())
    for name, key in keys.items():
        certificate = (
            x509.CertificateBuilder(names["ca"], names[name], key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=1))
            .add_extension(x509.BasicConstraints(name == "ca", None), critical=True)
            .add_extension(x509.SubjectAlternativeName(_NAMES), critical=False)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(issuer, critical=False)
            .add_extension(x509.KeyUsage(True, *[False] * 4, name == "ca", *[False] * 3), True)
            .sign(keys["ca"], hashes.SHA256())
        )
        (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        (folder / f"{name}.key").write_bytes(key.private_bytes(pem, *plain))


@contextmanager
def tls_proxy(folder, target, *, grpc=True):
    """Yields its address, and all that clients have sent through it. For gRPC it is mutual."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    if grpc:
        context.load_verify_locations(folder / "ca.pem")
        context.verify_mode = ssl.CERT_REQUIRED
        context.set_alpn_protocols(["h2"])
    sent, loop = bytearray(), asyncio.new_event_loop()

    async def pipe(reader, writer, copy):
        try:
            with suppress(OSError):
                while data := await reader.read(65536):
                    copy.extend(data)
                    writer.write(data)
        finally:
            writer.transport.abort()

    async def relay(reader, writer):
        back_reader, back_writer = await asyncio.open_connection(*target.split(":"))
        with suppress(asyncio.CancelledError):
            await asyncio.gather(pipe(reader, back_writer, sent), pipe(back_reader, writer, []))

    async def close():
        server.close()
        for task in (others := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    starting = asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    server = asyncio.run_coroutine_threadsafe(starting, loop).result()
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}", sent
    finally:
        asyncio.run_coroutine_threadsafe(close(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
