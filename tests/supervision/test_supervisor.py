import pytest
import trio

from supervision.batcher import Batcher
from supervision.mailbox import Mailbox
from supervision.supervisor import Actor, GaveUp, RestartBudget, RestartPolicy, Supervisor

POLICY = RestartPolicy(restarts=3, within=60, first_delay=0.001, longest_delay=0.003)


def recording(name, journal):
    async def run(task_status):
        await trio.lowlevel.checkpoint()
        journal.append(f"start {name}")
        task_status.started()
        try:
            await trio.sleep_forever()
        finally:
            with trio.CancelScope(shield=True):
                await trio.lowlevel.checkpoint()
            journal.append(f"stop {name}")

    return Actor(name, run)


async def test_actors_start_in_order_and_stop_in_reverse():
    journal = []
    supervisor = Supervisor([recording(name, journal) for name in "abc"], POLICY)

    async with trio.open_nursery() as nursery:
        await nursery.start(supervisor.run)
        assert [child.state for child in supervisor.children] == ["running"] * 3
        supervisor.stop()

    assert journal == ["start a", "start b", "start c", "stop c", "stop b", "stop a"]


async def test_a_crashed_actor_restarts_alone_and_finds_its_mail():
    journal, mailbox, finished = [], Mailbox(3), trio.Event()
    for message in "before", "poison", "after":
        mailbox.put(message)

    async def reader(task_status):
        task_status.started()
        with mailbox.receiver() as messages:
            async for message in messages:
                if message == "poison":
                    raise ValueError(message)
                journal.append(message)
                if message == "after":
                    finished.set()

    supervisor = Supervisor([recording("a", journal), Actor("reader", reader)], POLICY)
    with trio.fail_after(10):
        async with trio.open_nursery() as nursery:
            await nursery.start(supervisor.run)
            await finished.wait()
            supervisor.stop()

    assert journal == ["start a", "before", "after", "stop a"]
    assert [(child.restarts, child.last_error) for child in supervisor.children] == [
        (0, None),
        (1, "ValueError: poison"),
    ]


async def test_a_spent_budget_stops_everything():
    journal = []

    async def quitter(task_status):
        task_status.started()
        await trio.lowlevel.checkpoint()

    supervisor = Supervisor([recording("a", journal), Actor("quitter", quitter)], POLICY)
    with trio.fail_after(10), pytest.raises(GaveUp, match="quitter keeps crashing"):
        await supervisor.run()

    assert journal == ["start a", "stop a"]
    assert supervisor.children[1].restarts == 3


async def test_an_actor_that_cannot_start_stops_those_before_it():
    journal = []

    async def broken(task_status):
        raise OSError("port in use")

    tree = [recording("a", journal), Actor("broken", broken), recording("c", journal)]
    with trio.fail_after(10), pytest.raises(GaveUp, match="could not start: OSError: port in use"):
        await Supervisor(tree, POLICY).run()

    assert journal == ["start a", "stop a"]


def test_restarts_back_off_and_old_crashes_are_forgiven():
    budget = RestartBudget(RestartPolicy(restarts=4, within=60, first_delay=1, longest_delay=5))
    assert [budget.spend(now) for now in (0, 1, 2, 3, 4)] == [1, 2, 4, 5, None]
    assert budget.spend(63) == 1


def test_a_full_mailbox_drops_hints():
    mailbox = Mailbox(2)
    for hint in range(5):
        mailbox.offer(hint)
    assert mailbox.take_waiting() == [0, 1]


async def test_requests_share_calls_and_a_bad_one_fails_alone():
    calls, replies = [], {}

    async def invert_all(numbers):
        calls.append(list(numbers))
        return [1 / number for number in numbers]

    batcher = Batcher(invert_all, max_weight=3)
    pending = {number: batcher.submit(number) for number in (1, 2, 4, 5, 0)}
    async with trio.open_nursery() as nursery:
        nursery.start_soon(batcher.serve)
        with pytest.raises(ZeroDivisionError):
            await pending.pop(0).wait()
        for number, call in pending.items():
            replies[number] = await call.wait()
        nursery.cancel_scope.cancel()

    assert replies == {1: 1, 2: 0.5, 4: 0.25, 5: 0.2}
    assert calls == [[1, 2, 4], [5, 0], [5], [0]]


async def test_a_late_call_holds_up_the_next_only_for_so_long(autojump_clock):
    async def wait_for_longest(seconds):
        await trio.sleep(max(seconds))
        return [trio.current_time()] * len(seconds)

    batcher = Batcher(wait_for_longest, max_weight=1)
    calls = [batcher.submit(seconds) for seconds in (45, 0.25, 0.25)]
    async with trio.open_nursery() as nursery:
        nursery.start_soon(batcher.serve, 1)
        assert [await call.wait() for call in calls] == [45, 1.25, 1.5]
        nursery.cancel_scope.cancel()


async def test_callers_serve_a_batcher_and_one_that_is_cancelled_strands_no_other():
    calls, replies, first_call = [], {}, trio.Event()
    scopes = {number: trio.CancelScope() for number in (1, 2, 3)}

    async def double_all(numbers):
        calls.append(list(numbers))
        if not first_call.is_set():
            first_call.set()
            scopes[numbers[0]].cancel()
        await trio.lowlevel.checkpoint()
        return [2 * number for number in numbers]

    async def ask(number):
        with scopes[number]:
            replies[number] = await batcher.ask_and_serve(number)

    batcher = Batcher(double_all, max_weight=10)
    async with trio.open_nursery() as nursery:
        for number in scopes:
            nursery.start_soon(ask, number)

    cancelled, *others = calls[0]
    assert replies == {number: 2 * number for number in others}
    assert sorted([cancelled, *others]) == [1, 2, 3]
