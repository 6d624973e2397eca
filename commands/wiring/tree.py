"""Wires the actors together, and lists them in the order that they start."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from attrs import frozen
from starlette.routing import BaseRoute

from actors.api.calls import Services
from actors.api.console.monitor import Monitor
from actors.api.console.routes import operator_routes
from actors.api.server import ApiServer
from actors.api.streams.hub import Hub
from actors.api.streams.presence import Presence
from actors.api.tokens import TokenReader
from actors.delivery.last_check import LastCheck
from actors.delivery.pipeline import Pipeline
from actors.delivery.still import StillChecker
from actors.fanout.actor import Fanout
from actors.fanout.sizes import DIRECT, size_classes
from actors.intake.labeller import LABELS_PER_STEP, label_events
from actors.intake.listener import Listener
from actors.intake.source import EventSource
from actors.liveness.takeover import Takeover
from actors.media.configured import Media
from actors.media.email.medium import Email
from actors.media.push.medium import Push
from actors.purger.actor import Purger
from actors.releaser.actor import Releaser
from actors.runtime.application_queries import ApplicationQueries
from actors.runtime.claims import Claimer, Ledger
from actors.runtime.maintenance import Job, Maintenance
from actors.runtime.messages import Due
from actors.runtime.peers import Peers
from actors.sweeper.jobs import sweeper_jobs
from commands.config.settings import Config
from commands.wiring.media import fanout_policy, make_media
from commands.wiring.pools import Pools
from storage.connection.daemons import BEAT_EVERY
from storage.records import Event
from supervision.drain import Drain
from supervision.mailbox import Mailbox
from supervision.supervisor import Actor, RestartPolicy, Run
from supervision.yielding import Yielding

# An outage spends none of this, so an actor that does spend it has a fault of its own.
RESTART_POLICY = RestartPolicy(restarts=5, within=60, first_delay=0.1, longest_delay=5)


@frozen
class Tree:
    actors: list[Actor]
    media: Media
    api: ApiServer | None


def build_tree(
    config: Config,
    pools: Pools,
    drain: Drain,
    peers: Peers,
    *,
    control: Run,
    heartbeat: Run,
    status: Callable[[], Awaitable[dict[str, Any]]],
    extra_routes: Sequence[BaseRoute],
) -> Tree:
    """Reads files, but contacts nobody. Raises `ConfigError`."""
    database, poll, yielding = pools.main, config.poll_interval, Yielding()
    catalog = peers.catalog
    media = make_media(config, catalog, database, peers)
    claimer = partial(
        Claimer,
        database=database,
        poll_interval=poll,
        lease=config.sweeper.stuck_after,
        yielding=yielding,
    )

    queries = ApplicationQueries(
        pools.quick_queries, pools.slow_queries, config.fanout.group_timeout
    )
    still, fence = StillChecker(database, queries, catalog), config.fence
    pipelines = {
        each: Pipeline(
            each.platforms,
            each.dispatcher,
            LastCheck(
                database, still, each.recheck, each.may_send if fence.is_up else None, each.limits
            ),
            each.limits,
            database,
            drain,
            peers,
            yielding,
            claimer,
        )
        for each in media
    }
    claimers = {platform: pipelines[each].hints for each in media for platform in each.platforms}

    maintenance = partial(Maintenance, database=database, drain=drain)
    releaser = Releaser(pools.bulk, poll, drain, peers, media, claimers, yielding)

    sizes = size_classes(config.fanout)
    capacities = {size.name: (size.capacity, size.partition_capacity) for size in sizes}
    ledger = Ledger(drain)
    # Twice for critical lines, and twice again since an event that was waiting for another is
    # claimed on top of the shares.
    claimed = Mailbox[Event](4 * sum(size.capacity for size in sizes))
    intake = claimer(EventSource(database, capacities, claimed, ledger.hints, peers), ledger)
    fanout = Fanout(
        policy=fanout_policy(config, catalog, media),
        peers=peers,
        size_classes=sizes,
        database=database,
        bulk_database=pools.bulk,
        queries=queries,
        claimed=claimed,
        ledger=ledger,
        claimers=claimers,
        releaser=releaser.hints,
        yielding=yielding,
    )

    labels = Job("labels", partial(label_events, database, peers, ledger.hints), LABELS_PER_STEP)
    labeller = maintenance([labels], poll)
    purger = Purger(pools.bulk, poll, drain, lambda: catalog.value.sensitive_kinds)
    sweeper = maintenance(sweeper_jobs(pools.bulk, config.sweeper), config.sweeper.interval)
    all_claimers = [ledger.hints, *(pipeline.hints for pipeline in pipelines.values())]
    take_over = Takeover(database, peers.own_id, config.sweeper.max_attempts, all_claimers).step
    takeover = maintenance([Job("abandoned claims", take_over)], BEAT_EVERY.total_seconds())
    hub = Hub(pools.streams, Mailbox[Due](1), poll, config.app_url)
    listener = Listener(
        database=database,
        poll_interval=poll,
        first_size_class=DIRECT,
        intake=ledger.hints,
        labeller=labeller.hints,
        purger=purger.hints,
        streams=hub.hints,
    )

    monitor = Monitor(status, pools.operator, config.sweeper.interval, fence)
    operator_key = config.http.operator_key if config.http else None
    presence = Presence(database) if media.active_delay else None
    api = None
    if config.http:
        services = Services(
            settings=config.http,
            pools=pools.http,
            tokens=TokenReader(config.http, config.outbound),
            hub=hub,
            current_catalog=catalog,
            presence=presence,
            vapid_public_key=media.of(Push).vapid_public_key,
            email_from=media.of(Email).sender,
            receivers=media.receivers,
            dispatchers=media.dispatchers,
            linkers=media.linkers,
            offered_media=media.offered,
            is_ready=lambda: not drain.is_requested,
        )
        api = ApiServer(services, [*operator_routes(monitor, operator_key, catalog), *extra_routes])

    # Each actor starts after those that it sends to, and so stops before them.
    actors = [Actor("control", control), Actor("heartbeat", heartbeat), Actor("still", still.run)]
    for medium, pipeline in pipelines.items():
        actors += [
            Actor(f"{medium.actors_name()}.recorder", pipeline.recorder.run),
            # `push.sender` runs the device senders, and `email.sender` is the email batcher.
            Actor(f"{medium.actors_name()}.sender", pipeline.sender.run),
            Actor(f"{medium.actors_name()}.claimer", pipeline.claimer.run),
            *(
                Actor(f"{medium.actors_name()}.{job.name}", maintenance([job], interval).run)
                for job, interval in medium.jobs
            ),
        ]
    actors += [
        Actor("fanout", fanout.run),
        Actor("intake", intake.run),
        Actor("labeller", labeller.run),
        Actor("releaser", releaser.run),
        Actor("purger", purger.run),
        Actor("sweeper", sweeper.run),
        Actor("takeover", takeover.run),
        Actor("listener", listener.run),
    ]
    if operator_key:
        actors += [Actor("monitor", monitor.run)]
    if api and presence:
        actors += [Actor("presence", presence.run)]
    if api:
        actors += [Actor("streams", hub.run), Actor("api", api.run)]
    return Tree(actors, media, api)
