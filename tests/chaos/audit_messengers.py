"""What stands in each Slack and Telegram chat is what the inbox has, once all has settled."""

from collections import Counter

from tests.chaos.audit_batches import links_in

# For each chat: the attempts that may have left a copy which Tocsin knows nothing of, and whether
# a message was given up for that reason.
DOUBTS = """
    select d.address,
        count(*) filter (
            where a.outcome = 'lost' or a.error ~ '^(timeout|network error|interrupted|outcome_unk)'
        ),
        bool_or(d.status = 'failed')
    from tocsin.delivery_status d join tocsin.attempts a on a.delivery_id = d.id
    where d.medium in ('slack', 'telegram') and d.revises is null
    group by 1"""


async def check_messengers(report, app, model, sandbox):
    """Each issue's counted row goes to Slack, and its comments go singly to Telegram."""
    doubts = {row[0]: row[1:] for row in await app.tuples(DOUBTS)}
    for stand_in in sandbox.slack_api, sandbox.telegram:
        for each in stand_in.accepted:
            report.counts[f"{stand_in.name} messages {each.action}"] += 1
            report.check(not each.hazards, "message that pings", each.address, each.hazards)
    for series in model.series.values():
        live = {note.url for note in series.notes if note.is_live}
        for medium, chat in series.chats.items():
            in_doubt, was_given_up = doubts.get(chat.address, (0, False))
            shown = [set(links_in(text)) - {series.url} for text in chat.texts]
            untrue = sum(not urls <= live for urls in shown)
            if medium == "slack":
                is_complete = live in shown or not live
            else:
                copies = Counter(url for urls in shown for url in urls & live)
                is_complete = copies.keys() == live
                untrue += copies.total() - len(copies)
            report.check(is_complete or was_given_up, "lost message", medium, series.url, shown)
            report.check(
                untrue <= in_doubt, "untrue or repeated message", medium, series.url, shown
            )
