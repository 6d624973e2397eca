"""Everything that speaks SQL: migrations, queries, records and the private cluster."""
