"""The application's catalog, in editions that differ but owe everybody the same."""

from tests.chaos.model import APP_URL

EVENTS = "{% for each in batch.events %}" + APP_URL + "{{ each.url }} {% endfor %}"
SOON = '{ key = "{{ issue }}", window = 0.5, max_window = 2, leading = true }'
WHEN_RIPE = '{ key = "{{ issue }}", window = 86400 }'


def as_released(edition=0):
    """All that release 1.0 understands."""
    orders = _listed(
        edition,
        'users = "users", subject = "{{ url }}", text = "Hello {{ recipient.name }}"',
        'address = "copy_to", subject = "{{ url }}", text = "A copy"',
    )
    return f"""
[groups]
first = "select $1::text || '-r' || n from generate_series(0, 8) n"

[kinds."order.shipped"]
dedup_key = "order:{{{{ order }}}}"
in_app = [{{ users = "users", title = "Shipped, {edition}", url = "{{{{ url }}}}" }}]
email = {orders}

[kinds."club.news"]
in_app = [{{ group = "first:{{{{ tenant }}}}", title = "News", url = "{{{{ url }}}}" }}]
"""


def catalog(edition=0):
    counted = (
        'batch = { key = "{{ issue }}", window = 0.5 }, url = "{{ issue }}", '
        f'title = "Edition {edition}", body = "{EVENTS}"'
    )
    listing = f'subject = "{{{{ issue }}}}", text = "Edition {edition}: {EVENTS}"'
    rows = _listed(
        edition,
        f'users = "watchers", {counted}',
        'user = "follower", title = "A comment", url = "{{ url }}"',
    )
    emails = _listed(
        edition,
        f'user = "eager", batch = {SOON}, {listing}',
        f'user = "patient", batch = {WHEN_RIPE}, {listing}',
    )
    return f"""{as_released(edition)}
[kinds."issue.commented"]
category = "comments"
in_app = {rows}
email = {emails}

[kinds."crowd.cheered"]
in_app = [{{ group = "crowd", {counted} }}]

[[kinds."invoice.issued".email]]
users = "users"
attachments = "files"
thread = "{{{{ url }}}}"
subject = "{{{{ url }}}}"
text = "Enclosed."

[[kinds."alarm.raised".sms]]
users = "users"
text = "{{{{ url }}}}"

[[kinds."alarm.raised".whatsapp]]
user = "chief"
template = "HX{"0" * 32}"
variables = {{ 1 = "{{{{ url }}}}" }}
"""


def _listed(edition, *envelopes):
    """Each edition reverses them, so that cursors and open batches must find their place again."""
    ordered = reversed(envelopes) if edition % 2 else envelopes
    return "[" + ", ".join(f"{{ {each} }}" for each in ordered) + "]"


CATALOG = catalog()
