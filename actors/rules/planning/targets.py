"""Works out from a domain event's payload whom its envelopes address."""

from contextlib import suppress

from actors.rules.catalog.envelopes import (
    Addresses,
    ComputedGroup,
    Envelope,
    StoredGroup,
    Target,
    Users,
)
from actors.rules.catalog.forms import USER_TARGETS
from actors.rules.catalog.kinds import Catalog, EnvelopeRule, Kind
from actors.rules.errors import PlanError
from actors.rules.parsing.ids import as_id, as_ids
from actors.rules.parsing.payloads import parse_payload
from actors.rules.planning.addresses import addresses_of
from actors.rules.planning.fields import id_set, optional_field, required_field
from actors.rules.templates.brands import with_brand
from actors.rules.templates.template import Template
from storage.records import Json


def target_of(catalog: Catalog, rule: EnvelopeRule, payload: Json, variables: Json) -> Target:
    if isinstance(rule.target, Template):
        return _group(catalog, rule.target.render(variables), rule.target.where)
    key, field = rule.target.key, rule.target.field
    if rule.target.is_declared:
        value = optional_field(payload, field)
        if value is None and key in USER_TARGETS:
            return Users(())
    else:
        value = required_field(payload, field, f"{rule.where}.{key}")
    if key == "user":
        return Users((as_id(value, repr(field)),))
    if key == "users":
        return Users(as_ids(value, repr(field)))
    return addresses_of(rule, payload)


def notify_target(catalog: Catalog, payload: Json) -> Target:
    match [key for key in USER_TARGETS if payload.get(key) is not None]:
        case ["user"]:
            return Users((as_id(payload["user"], "'user'"),))
        case ["users"]:
            return Users(as_ids(payload["users"], "'users'"))
        case ["group"]:
            return _group(catalog, payload["group"], "'group'")
        case given:
            found = " and ".join(given) or "none"
            raise PlanError(f"notify needs exactly one of user, users and group, and has {found}")


def sole_addressee(catalog: Catalog, kind: str, payload_text: str) -> str | None:
    """The one user, or the hash of the one address, that an event is for. It renders no text."""
    targets: dict[Target, EnvelopeRule | None] = {}
    with suppress(Exception):  # It is asked of poison events too.
        payload = parse_payload(payload_text)
        if kind == "notify":
            targets = {notify_target(catalog, payload): None}
        elif declared := catalog.kinds.get(kind):
            variables = with_brand(declared.variables(payload), catalog.brand)
            payload = declared.completed(payload)
            targets = {
                target_of(catalog, rule, payload, variables): rule
                for rule in declared.rules
                if rule.when is None or rule.when.render(variables)
            }
    match list(targets.items()):
        case [(Users(ids=(user_id,)), _)]:
            return user_id
        case [(Addresses(given=(only,)), rule)] if rule and rule.address_hash:
            return str(found) if (found := rule.address_hash(only.address)) else None
    return None


def check_targeted(kind: Kind, field: str, in_app: tuple[Envelope, ...], payload: Json) -> None:
    breach = f"{kind.name} is targeted, so nothing was sent"
    if len(in_app) != 1:
        raise PlanError(f"{breach}: it needs exactly one in-app envelope, and `when` left none")
    (envelope,) = in_app
    assert isinstance(envelope.target, Users)
    recipients = set(envelope.target.ids) - envelope.excluded
    required_field(payload, field, f"{breach}: it")
    expected = id_set(payload, field)
    if recipients != expected:
        raise PlanError(
            f"{breach}: its recipients differ from {field!r} "
            f"({len(recipients - expected)} extra, {len(expected - recipients)} missing)"
        )
    if len(recipients) > kind.max_recipients:
        raise PlanError(
            f"{breach}: it has {len(recipients)} recipients, "
            f"and max_recipients is {kind.max_recipients}"
        )


def _group(catalog: Catalog, value: object, where: str) -> StoredGroup | ComputedGroup:
    group = as_id(value, where)
    name, colon, argument = group.partition(":")
    query = catalog.groups.get(name)
    if query is None:
        return StoredGroup(group)
    if query.takes_argument and not argument:
        raise PlanError(f"{where}: the group {name} needs an argument, as in {name}:42")
    if colon and not query.takes_argument:
        raise PlanError(f"{where}: the group {name} takes no argument")
    return ComputedGroup(name, query.sql, argument or None)
