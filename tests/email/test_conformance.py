"""What every email provider must do, shown by a real daemon and the provider's strict stand-in.

Starting a daemon takes longer than most of the cases, so one daemon goes through all of them.
"""

import pytest

from actors.media.email.providers import PROVIDERS
from commands.sandbox import open_sandbox
from tests.email.conformance.reports import (
    REPORTS,
    a_delivery_is_recorded_once,
    a_reply_comes_back_once,
    a_report_that_overtakes_the_reply_is_not_lost,
    a_report_with_only_the_id_from_the_smtp_reply_finds_its_email,
)
from tests.email.conformance.sending import SECRETS, SENDING, SETBACKS
from tests.email.conformance.trial import CATALOG, Trial
from tests.support.batches import HTTP
from tests.support.daemon import QUICK, tocsin

NAMES = [each.name for each in PROVIDERS]
WEBHOOK_KEYS = {
    "resend": ["webhook_secret"],
    "ses": ["topic_arns", "configuration_set", "base_url"],
    "postmark": ["webhook_password"],
    "sendgrid": ["webhook_public_key"],
    "mailgun": ["webhook_signing_key"],
}


@pytest.mark.parametrize("name", NAMES)
async def test_a_provider_conforms(app, database, sandbox, daemons, tmp_path, name):
    stand_in = getattr(sandbox, name)
    stand_in.domains, stand_in.rate = {"example.org"}, 1000
    email = sandbox.configuration(email=name)["email"]
    reporters = [getattr(sandbox, each) for each in (WEBHOOK_KEYS if name == "smtp" else [name])]
    for each in reporters if name == "smtp" else ():
        email[each.name] = {key: each.settings[key] for key in WEBHOOK_KEYS[each.name]}
    daemons.settings["email"] = (
        email | QUICK["email"] | {"reply_address": "r+{token}@in.example.org"}
    )
    daemon = await daemons.start(HTTP, catalog=CATALOG)

    async with open_sandbox(tmp_path / "impostors") as impostors:
        trial = Trial(app, database, daemon, stand_in, impostors)
        for case in SENDING:
            await case(trial)
        if name == "smtp":
            # Each service's own trial shows what its reports do. Here they must find their email.
            for trial.reporter in reporters:
                await a_delivery_is_recorded_once(trial)
            trial.reporter = sandbox.ses
            await a_report_with_only_the_id_from_the_smtp_reply_finds_its_email(trial)
            # Mailgun's server gives no id, so it is the hardest to follow.
            trial.reporter, stand_in.accepts_with = sandbox.mailgun, "Great success"
        else:
            await a_reply_comes_back_once(trial)
        for case in REPORTS:
            await case(trial)
        if name == "ses":  # As when it reports for an identity, with no configuration set.
            await a_report_that_overtakes_the_reply_is_not_lost(trial, is_tagged=False)
        for case in SETBACKS:
            await case(trial)
    assert impostors.ses.requests == []
    assert [each.name for each in sandbox.stand_ins if each.accepted] == [name]


async def test_doctor_checks_each_provider_and_sends_nothing(app, sandbox, daemons):
    email = {name: sandbox.configuration(email=name)["email"][name] for name in NAMES}
    config = daemons.configure(HTTP | {"email": email})

    async def verdicts():
        lines = (await tocsin("doctor", "--config", config, check=False)).stdout.splitlines()
        words = [line.split() for line in lines]
        return {
            each[1].strip(":"): each[0]
            for each in words
            if each[1:] and each[1].strip(":") in NAMES
        }

    assert await verdicts() == dict.fromkeys(NAMES, "ok")
    for name in NAMES:
        setattr(getattr(sandbox, name), SECRETS.get(name, "api_key"), "another")
    assert await verdicts() == dict.fromkeys(NAMES, "FAIL")
    assert [each.name for each in sandbox.stand_ins if each.accepted] == []
