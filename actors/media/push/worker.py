"""The script of a worker that encrypts web pushes. `supervision/workers.py` has the protocol.

Of pywebpush it imports only the library that does the encryption. The rest, or Tocsin's actors,
would more than double its memory, and make it five times as slow to start.
"""

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec

from supervision.serving import serve


def encrypt(plaintext: bytes, p256dh: bytes | None, auth: bytes | None) -> bytes | None:
    """None leaves a faulty subscription to the daemon, which says what is wrong with it."""
    if not p256dh or not auth:
        return None
    key = ec.generate_private_key(ec.SECP256R1())
    try:
        body: bytes = http_ece.encrypt(plaintext, private_key=key, dh=p256dh, auth_secret=auth)
    except ValueError:
        return None
    return body


if __name__ == "__main__":
    serve(lambda pushes: [encrypt(*each) for each in pushes])
