"""A small project to preview, whose secrets are not on this machine."""

import contextlib
import re
import select
import subprocess
import sys

from tests.support.daemon import ROOT, clean_environment
from tests.support.database import PATIENCE

CONFIG = """
database_url_file = "/run/secrets/absent"
catalog = "catalog.toml"
app_url = "https://shop.example.org"

[brand]
name = "Northwind"

[email]
from = "Northwind <orders@example.org>"
resend.api_key_file = "/run/secrets/absent"

[http]
public_url = "https://tocsin.example.org"
api_key_file = "/run/secrets/absent"
"""
CATALOG = """
[kinds."order.shipped"]
category = "orders"
dedup_key = "shipped:{{ order }}"
sample = { customer = "ana", order = 1042, copy = ["books@example.org"], gift = false }

[[kinds."order.shipped".in_app]]
user = "customer"
title.en = "Order {{ order }} has shipped"
title.fr = "La commande {{ order }} est partie"
body = "Thank you, {{ recipient.name }}."
url = "/orders/{{ order }}"

[[kinds."order.shipped".email]]
user = "customer"
when = "gift"
subject = "Your gift"
text = "It is wrapped."

[[kinds."order.shipped".email]]
user = "customer"
cc = "copy"
subject.en = "Order {{ order }} is on its way"
subject.fr = "La commande {{ order }} est en route"
text = "Follow it at https://shop.example.org/orders/{{ order }}"

[kinds."order.shipped".post]
title = "Order {{ order }} has left the warehouse"
body = "It is for {{ customer }}."
url = "/orders/{{ order }}"

[kinds."post.liked"]
sample = { author = "ana", by = "Ben" }

[[kinds."post.liked".in_app]]
user = "author"
push = false
batch = { window = 300 }
title = "{{ by }}{% if batch.count > 1 %} and {{ batch.count - 1 }} more{% endif %} liked it"
"""
# A kind with every medium, and all that an envelope may have besides its text.
RICH = """
[kinds."invoice.due"]
sample.user = "ana"
sample.phone = "+14155552671"
sample.number = 1042
sample.files = [
    { filename = "invoice.txt", content = "RHVl" },
    { filename = "terms.pdf", url = "https://files.example.org/terms.pdf" },
]
post.title = "Invoice {{ number }} is due"

[[kinds."invoice.due".in_app]]
user = "user"
title = "Invoice {{ number }} is due"
image = "/invoices/{{ number }}.svg"
actions = [{ label = "Pay", url = "/pay/{{ number }}" }]
apns.sound = "coin.caf"

[[kinds."invoice.due".email]]
user = "user"
from = "Billing <billing@example.org>"
reply_to = "help@example.org"
headers = { X-Invoice = "{{ number }}" }
attachments = "files"
subject = "Invoice {{ number }} is due"
text = "It is attached."

[[kinds."invoice.due".sms]]
phone = "phone"
text = "Invoice {{ number }} is due.{{ ' Pay it soon.' * 50 }}"
"""
MARKDOWN = """
templates = "templates"

[kinds.paid]
sample = { user = "ana", total = 1234.5, at = 2030-02-01T14:00:00Z }

[[kinds.paid.email]]
user = "user"
subject = "Paid at {{ at | time }}"
markdown = "You paid **{{ total | money('EUR') }}**."
"""


def lay_out(directory, footer):
    (directory / "templates").mkdir(exist_ok=True)
    layout = f'{{% extends "tocsin/layout.html" %}}{{% block footer %}}{footer}{{% endblock %}}'
    (directory / "templates" / "layout.html").write_text(layout)


def make(directory, catalog=CATALOG):
    (directory / "tocsin.toml").write_text(CONFIG)
    (directory / "catalog.toml").write_text(catalog)
    return directory


@contextlib.contextmanager
def serving(directory, program=(ROOT / "run.py",), **env):
    """Gives the page's port."""
    command = [sys.executable, *program, "preview", "--serve", "--port=0"]
    with subprocess.Popen(
        command, cwd=directory, env=clean_environment(**env), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert select.select([process.stdout], [], [], PATIENCE)[0]
            yield int(re.search(r"http://127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
        finally:
            process.terminate()
        assert process.wait(PATIENCE) == 0
