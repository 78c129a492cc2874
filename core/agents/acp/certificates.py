"""Makes the certificate with which an outside agent's proxy speaks for that agent's own hosts."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

_VALID = datetime(2020, 1, 1, tzinfo=UTC), datetime(2049, 1, 1, tzinfo=UTC)
"""One process alone trusts it, so no machine's clock needs to be right."""


def issue(hosts: Iterable[str]) -> tuple[str, str]:
    """Returns a new authority's certificate, and one that it has signed for the hosts, with its key.

    The authority's own key is dropped, so it can vouch for nothing else.
    """
    signer, holder = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))

    def sign(name: str, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        builder = x509.CertificateBuilder(
            _name("Sidegate"), _name(name), key.public_key(), x509.random_serial_number(), *_VALID
        )
        for each in (
            x509.BasicConstraints(ca=key is signer, path_length=None),
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
            *extensions,
        ):
            builder = builder.add_extension(each, critical=isinstance(each, x509.BasicConstraints))
        return builder.sign(signer, hashes.SHA256()).public_bytes(Encoding.PEM)

    signs_certificates = x509.KeyUsage(False, False, False, False, False, True, False, False, False)
    serves = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH])
    own = sign("Sidegate's proxy", holder, serves, x509.SubjectAlternativeName(map(_subject, hosts)))
    key = holder.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return sign("Sidegate", signer, signs_certificates).decode(), (own + key).decode()


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


def _subject(host: str) -> x509.GeneralName:
    with suppress(ValueError):
        return x509.IPAddress(ip_address(host))
    return x509.DNSName(host)
