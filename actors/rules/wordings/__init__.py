"""A workspace's own wording of an `editable` kind. Its author is a tenant, and is not trusted."""
