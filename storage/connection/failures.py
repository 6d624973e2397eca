"""The ways that the database can fail work which is not itself mistaken."""


class DatabaseFailure(Exception):
    """For callers that give up whether the database is away or slow, as an HTTP route does."""


class QueryTooSlow(DatabaseFailure):
    """A statement ran out of time, and would again: ask for less. Nothing was committed."""


class DatabaseUnavailable(DatabaseFailure):
    """Nothing is wrong with the work, so try it again. It may or may not have committed."""


class DatabaseRefused(DatabaseUnavailable):
    """The server is up, but will not have this role, password or database."""


class DatabaseBusy(DatabaseUnavailable):
    """Another transaction held a lock for too long. Nothing was committed."""
