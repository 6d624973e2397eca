"""`tocsin preview` shows invitations, inline images, threads and the reply address."""

import json
import re

from click.testing import CliRunner

from commands.preview.command import command

DOT = "R0lGODlhAQABAIABAP8AAP///ywAAAAAAQABAAACAkQBADs="
CATALOG = f"""
[kinds.booked]
sample.user = "ana"
sample.start = 2031-05-02T10:00:00+02:00
sample.files = [{{ filename = "map.gif", content = "{DOT}", content_id = "map" }}]

[[kinds.booked.email]]
user = "user"
subject = "Re: A visit"
markdown = "Here we are: ![Map](cid:map)"
attachments = "files"
in_reply_to = "asked@example.org"
automatic = false
replies = true
calendar.uid = "booking-7"
calendar.start = "{{{{ start }}}}"
calendar.end = "2031-05-02T09:00Z"
calendar.title = "Visit of {{{{ recipient.name }}}}"
calendar.organizer = "Bo <bo@example.org>"
"""


def test_it_shows_each_key_and_warns_if_no_reply_can_come(tmp_path, monkeypatch):
    def preview(address):
        config = f'email.reply_address = "{address}"' if address else ""
        (tmp_path / "tocsin.toml").write_text(config)
        return CliRunner().invoke(command, ["booked", "--json", "--catalog", "catalog.toml"])

    monkeypatch.chdir(tmp_path)
    (tmp_path / "catalog.toml").write_text(CATALOG)
    [email] = json.loads(preview("re+{token}@in.example.org").stdout)["messages"]
    details = email["details"]
    assert re.fullmatch(r"re\+\w{32}@in.example.org", details["Reply-To"])
    assert details["In-Reply-To"] == "<asked@example.org>"
    assert details["Written by"].startswith("a person")
    assert details["Invitation"] == "Visit of Ada Byron"
    assert details["When"] == "2031-05-02T08:00:00+00:00 to 2031-05-02T09:00:00+00:00"
    assert f'src="data:image/gif;base64,{DOT}"' in email["html"]
    assert email["warnings"] == []

    [email] = json.loads(preview(None).stdout)["messages"]
    assert "email.reply_address" in email["warnings"][0]
    mistaken = preview("reply@in.example.org")
    assert mistaken.exit_code != 0
    assert "email.reply_address: must be an address such as" in mistaken.output
