async def payloads_dropped(app, where="true"):
    """Follows `ripen`, which leaves the look at a batch's kept payloads at its real time."""
    await app.until(
        f"""with hastened as (update tocsin.batch_leftovers set due_at = now() where due_at > now())
        select not exists (select from tocsin.batch_payloads where {where})"""
    )
