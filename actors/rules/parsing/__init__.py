"""Reads values as applications and operators write them."""
