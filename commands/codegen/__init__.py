"""`tocsin types`: writes the types of the payloads, for an application to compile with."""
