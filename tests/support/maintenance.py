"""Runs maintenance jobs with no actor or timer."""


async def finish(*jobs):
    for job in jobs:
        while await job.step(job.batch_size):
            pass
