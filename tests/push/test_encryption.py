"""Encryption, held to the standard's example and to a decrypter that others wrote."""

import os

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from hypothesis import example, given
from hypothesis import strategies as st

from actors.media.push.aes128gcm import encrypt
from actors.media.push.keys import to_base64url
from actors.media.push.web import STANDARD_PLAINTEXT
from actors.rules.parsing.encoding import from_base64

BROWSER = ec.generate_private_key(ec.SECP256R1())
P256DH = BROWSER.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)


def test_the_vector_of_rfc_8291(monkeypatch):
    scalar = int.from_bytes(from_base64("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw"))
    sender = ec.derive_private_key(scalar, ec.SECP256R1())
    auth = from_base64("BTBZMqHH6r4Tts7J_aSIgg")
    p256dh = from_base64(
        "BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"
    )
    with monkeypatch.context() as patch:
        patch.setattr(ec, "generate_private_key", lambda *_: sender)
        patch.setattr(os, "urandom", lambda _: from_base64("DGv6ra1nlYgDCS1FRnbzlw"))
        body = encrypt(b"When I grow up, I want to be a watermelon", p256dh, auth)
    assert to_base64url(body) == (
        "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmY"
        "WAmS6TlzAC8wEqKK6PBru3jl7A_yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexS"
        "gSxsj_Qulcy4a-fN"
    )


@given(st.binary(min_size=1, max_size=STANDARD_PLAINTEXT), st.binary(min_size=16, max_size=16))
@example(b"\2" + bytes(STANDARD_PLAINTEXT - 1), bytes(16))
def test_the_library_under_pywebpush_decrypts_it(plaintext, auth):
    body = encrypt(plaintext, P256DH, auth)
    assert http_ece.decrypt(body, private_key=BROWSER, auth_secret=auth) == plaintext
    assert len(body) <= 4096


def test_each_message_has_a_salt_and_a_key_of_its_own():
    bodies = [encrypt(b"the same", P256DH, bytes(16)) for _ in range(20)]
    assert len({body[:16] for body in bodies}) == len({body[21:86] for body in bodies}) == 20
