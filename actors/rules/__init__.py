"""Who hears of what, in which words. Pure functions: no I/O and no clock."""
