"""`--quick`: all the tests of the pure rules, and the first test of every other file.

Of those that start a daemon, only the first in each folder is kept.
"""

WHOLE = {"rules"}
# Their tests need a browser, an install, another release or many processes, and are slow.
LEFT_OUT = {"browser", "chaos", "demo", "environments", "fuzz", "install", "operator", "upgrade"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="a minute's worth of the tests")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("quick"):
        return
    openers = {item.path: item for item in reversed(items)}.values()
    chosen = {
        item.path.parent if "daemons" in item.fixturenames else item.path: item for item in openers
    }
    sample = set(chosen.values())
    kept, dropped = [], []
    for item in items:
        folder = item.path.parent.name
        is_quick = folder in WHOLE or (folder not in LEFT_OUT and item in sample)
        (kept if is_quick else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept
